//! The arrays of a zip archive by name, several of which may be open at once.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufReader, Read};

use self_cell::{MutBorrow, self_cell};
use zip::ZipArchive;
use zip::read::ZipFile;

use crate::bytes::{Bytes, SharedBytes, read_up_to};
use crate::error::{Cause, Context, Result, bail, ensure, error};
use crate::read::npy::{Array, header};

type ZipEntry<'a> = ZipFile<'a, SharedBytes>;

self_cell!(
    /// An open entry that owns a handle to its archive.
    struct Entry {
        owner: MutBorrow<ZipArchive<SharedBytes>>,
        #[not_covariant]
        dependent: ZipEntry,
    }
);

impl Read for Entry {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.with_dependent_mut(|_, entry| entry.read(buffer))
    }
}

pub struct Archive {
    zip: ZipArchive<SharedBytes>,
    pub names: Vec<String>,
    /// The arrays that nothing has opened.
    pub unread: BTreeSet<String>,
    /// Those that have more frames to give.
    stacks: BTreeMap<String, Array<'static>>,
}

impl Archive {
    pub fn open(mut bytes: SharedBytes) -> Result<Self> {
        let is_zip = b"PK".starts_with(&read_up_to(&mut bytes, 2)?);
        ensure!(is_zip, Cause::UnknownFormat, "this is not an .npz file; write it with numpy.savez");
        // An archive's index comes last, so any cut loses it.
        let Ok(zip) = ZipArchive::new(bytes) else {
            bail!(
                Cause::Truncated,
                "the file is truncated or damaged: the index at its end cannot be read; get the whole file"
            );
        };
        let names: Vec<String> = zip.file_names().flatten().map(|name| name.trim_end_matches(".npy").into()).collect();
        Ok(Self { zip, unread: names.iter().cloned().collect(), names, stacks: BTreeMap::new() })
    }

    /// The archive's own spelling among these names, in any letter case. The first wins, and stands for none.
    pub fn name_among(&self, spellings: &[&str]) -> Result<String> {
        let is_spelling = |name: &&String| spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(name));
        let (found, main) = (self.names.iter().filter(is_spelling).collect::<Vec<_>>(), spellings[0]);
        match found[..] {
            [name] => Ok(name.clone()),
            [first, second, ..] if !found.iter().any(|name| *name == main) => {
                bail!(Cause::Ambiguous, "both {first} and {second} may be the array {main}; give one of them that name")
            }
            _ => Ok(main.into()),
        }
    }

    /// What `read` makes of the array `name`, if there is one. `is_stack` is as for [`Array::open`].
    pub fn read<R>(
        &mut self,
        name: &str,
        is_stack: impl FnOnce(&[usize]) -> bool,
        read: impl FnOnce(&mut Array) -> Result<R>,
    ) -> Result<Option<R>> {
        let subject = format!("array {name}");
        let mut array = match self.stacks.remove(name) {
            Some(stack) => stack,
            None => {
                let Some(bytes) = self.entry(name)? else { return Ok(None) };
                Array::open(BufReader::new(bytes), is_stack).context(&subject)?
            }
        };
        self.unread.remove(name);
        let result = read(&mut array).context(subject)?;
        self.stacks.extend(array.has_more().then(|| (name.into(), array)));
        Ok(Some(result))
    }

    /// The shape of the array `name`, whatever its type.
    pub fn shape(&self, name: &str) -> Result<Option<Vec<usize>>> {
        self.entry(name)?.map(|mut bytes| Ok(header(&mut bytes).context(format!("array {name}"))?.shape)).transpose()
    }

    /// The number of values in it, or zero if it cannot be read.
    pub fn size(&self, name: &str) -> u64 {
        let shape = self.shape(name).ok().flatten().unwrap_or(vec![0]);
        shape.iter().fold(1, |size, &axis| size.saturating_mul(axis as u64))
    }

    /// Reads the stacks on to their ends.
    pub fn finish(&mut self) -> Result<()> {
        self.stacks.iter_mut().try_for_each(|(name, stack)| stack.finish().context(format!("array {name}")))
    }

    fn entry(&self, name: &str) -> Result<Option<Bytes<'static>>> {
        let Some(index) = self.zip.index_for_name(&format!("{name}.npy")) else { return Ok(None) };
        let entry = Entry::try_new(MutBorrow::new(self.zip.clone()), |zip| zip.borrow_mut().by_index(index));
        Ok(Some(Box::new(entry.map_err(|error| error!(Cause::Malformed, "cannot open the array {name}: {error}"))?)))
    }
}
