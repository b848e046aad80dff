//! Declarations that are written once, in Rust, and that CUDA source includes.

use std::fmt::{Debug, Write};

/// Declares constants, enums and structs in Rust, and a [`Header`](crate::Header) that has them in CUDA C++.
///
/// The first line names the header and those that it needs. Call it after the Rust file, so that whoever reads an
/// `#include` finds the declarations. They are in the namespace `nearkin`, and each type has the same name on both sides.
///
/// | Rust | CUDA |
/// |---|---|
/// | `const` of an integer or a float | `constexpr`. A `usize` becomes a `u32` |
/// | `enum` without fields | `enum class` |
/// | `struct`, which may be generic over one [`Real`](crate::Real) | `struct`, or a template |
/// | `fields Name`, a struct too | The macro `Name_FIELDS`, for a struct that you write there with its methods |
/// | [`Ptr<T>`](crate::source::Ptr), [`ConstPtr<T>`](crate::source::ConstPtr), `[T; N]`, `f32`, `f64` | `T*`, `const T*`, `T[N]`, `float`, `double` |
///
/// A struct is `repr(C)`, `Copy`, `Debug` and `Pod`. It does not compile if it has padding.
///
/// ```
/// use nearkin_kernels::source::{ConstPtr, shared};
///
/// shared! {
///     header SCALING = "scaling.rs", [];
///
///     const THREADS: u32 = 256;
///
///     struct Scaling<T> {
///         factors: ConstPtr<T>,
///         limits: [T; 2],
///     }
/// }
///
/// assert!(SCALING.text().contains("constexpr u32 THREADS = 256;"));
/// assert!(SCALING.text().contains("T const* factors; T limits[2];"));
/// ```
#[macro_export]
macro_rules! shared {
    ($(#[$doc:meta])* $vis:vis header $header:ident = $file:literal, [$($include:expr),* $(,)?]; $($items:tt)*) => {
        $(#[$doc])*
        $vis const $header: $crate::Header = {
            const INCLUDES: &[$crate::Header] = &[$($include),*];
            fn text() -> &'static str {
                static TEXT: ::std::sync::LazyLock<String> = ::std::sync::LazyLock::new(|| {
                    let mut cuda = $crate::source::Declarations::new(INCLUDES);
                    $crate::shared!(@each @cuda(cuda) $($items)*);
                    cuda.finish()
                });
                &TEXT
            }
            $crate::Header::generated($file, text, INCLUDES)
        };
        $crate::shared!(@each @rust() $($items)*);
    };

    // Hands one item after another to the rules of one side.
    (@each @$side:ident $to:tt) => {};
    (@each @$side:ident $to:tt $(#[$meta:meta])* $vis:vis const $name:ident: $type:ty = $value:expr; $($rest:tt)*) => {
        $crate::shared!(@$side $to $(#[$meta])* $vis const $name: $type = $value);
        $crate::shared!(@each @$side $to $($rest)*);
    };
    (@each @$side:ident $to:tt $(#[$meta:meta])* $vis:vis $kind:ident $name:ident $(<$real:ident>)? { $($body:tt)* } $($rest:tt)*) => {
        $crate::shared!(@$side $to $(#[$meta])* $vis $kind $name $(<$real>)? { $($body)* });
        $crate::shared!(@each @$side $to $($rest)*);
    };

    (@rust() $(#[$meta:meta])* $vis:vis const $name:ident: $type:ty = $value:expr) => {
        $(#[$meta])* $vis const $name: $type = $value;
    };
    (@rust() $(#[$meta:meta])* $vis:vis enum $name:ident { $($body:tt)* }) => {
        $(#[$meta])* #[derive(Clone, Copy, Debug, PartialEq, Eq)] $vis enum $name { $($body)* }
    };
    (@rust() $(#[$meta:meta])* $vis:vis $kind:ident $name:ident $(<$real:ident>)?
        { $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        $vis struct $name $(<$real>)? { $($(#[$field_meta])* $field_vis $field: $type),* }

        // SAFETY: the check below shows that every field is plain, and that there is no padding.
        unsafe impl $(<$real: $crate::Real>)? $crate::Zeroable for $name $(<$real>)? {}
        // SAFETY: as above.
        unsafe impl $(<$real: $crate::Real>)? $crate::Pod for $name $(<$real>)? {}

        const _: () = {
            const fn plain_size<P: $crate::Pod>() -> usize {
                size_of::<P>()
            }
            const fn has_no_padding $(<$real: $crate::Real>)? () -> bool {
                size_of::<$name $(<$real>)?>() == 0 $(+ plain_size::<$type>())*
            }
            let for_each_real = $crate::shared!(@for_each_real $($real)?: has_no_padding $(::<$real>)? ());
            assert!(for_each_real[0] && for_each_real[1], concat!(stringify!($name), " has padding; name those bytes"));
        };
    };

    (@cuda($cuda:ident) $(#[$meta:meta])* $vis:vis const $name:ident: $type:ty = $value:expr) => {
        $cuda.constant(stringify!($type), stringify!($name), &$name);
    };
    (@cuda($cuda:ident) $(#[$meta:meta])* $vis:vis enum $name:ident
        { $($(#[$variant_meta:meta])* $variant:ident $(= $value:expr)?),* $(,)? }) => {
        $cuda.enumeration(stringify!($name), &[$((stringify!($variant), $name::$variant as i64)),*]);
    };
    (@cuda($cuda:ident) $(#[$meta:meta])* $vis:vis $kind:ident $name:ident $(<$real:ident>)?
        { $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty),* $(,)? }) => {
        $cuda.record(
            [stringify!($kind), stringify!($name), concat!($(stringify!($real))?)],
            $crate::shared!(@for_each_real $($real)?: ::std::alloc::Layout::new::<$name $(<$real>)?>()),
            &[$((stringify!($type), stringify!($field))),*],
        );
    };

    (@for_each_real $($real:ident)?: $value:expr) => {
        [{ $(type $real = f32;)? $value }, { $(type $real = f64;)? $value }]
    };
}

/// The text of a header that [`shared!`] is writing.
pub struct Declarations(String);

/// A Rust type as C++ spells it, in the parts before and after the name that it declares.
fn translate(rust: &str) -> (String, String) {
    let rust = rust.trim();
    if let Some((element, len)) = rust.strip_prefix('[').and_then(|array| array.strip_suffix(']')?.rsplit_once(';')) {
        let (before, after) = translate(element);
        return (before, format!("[{}]{after}", len.trim()));
    }
    let Some((outer, inner)) = rust.strip_suffix('>').and_then(|generic| generic.split_once('<')) else {
        let name = [("f32", "float"), ("f64", "double"), ("usize", "u32")].into_iter().find(|&(name, _)| name == rust);
        return (name.map_or(rust, |(_, cuda)| cuda).to_owned(), String::new());
    };
    let (before, after) = translate(inner);
    let qualifier = match outer.trim() {
        "Ptr" => "",
        "ConstPtr" => " const",
        template => return (format!("{template}<{before}{after}>"), String::new()),
    };
    if after.is_empty() {
        (format!("{before}{qualifier}*"), after)
    } else {
        (format!("{before}{qualifier} (*"), format!("){after}"))
    }
}

#[expect(missing_docs, reason = "only the macro calls them")]
impl Declarations {
    pub fn new(includes: &[super::program::Header]) -> Self {
        let names = ["nearkin/prelude.cuh"].into_iter().chain(includes.iter().map(|header| header.name()));
        let includes: String = names.map(|name| format!("#include \"{name}\"\n")).collect();
        Self(format!("#pragma once\n{includes}namespace nearkin {{\n"))
    }

    fn line(&mut self, line: std::fmt::Arguments) {
        writeln!(self.0, "{line}").expect("a string takes any text");
    }

    pub fn constant(&mut self, rust_type: &str, name: &str, value: &dyn Debug) {
        let (suffix, (before, after)) = (if rust_type == "u64" { "ull" } else { "" }, translate(rust_type));
        let value = format!("{value:?}{suffix}").replace('[', "{").replace(']', "}");
        // The compiler would warn of each one that a kernel leaves unused.
        self.line(format_args!("[[maybe_unused]] constexpr {before} {name}{after} = {value};"));
    }

    pub fn enumeration(&mut self, name: &str, variants: &[(&str, i64)]) {
        let variants: String = variants.iter().map(|(variant, value)| format!(" {variant} = {value},")).collect();
        self.line(format_args!("enum class {name} {{{variants} }};"));
    }

    /// `real` is the name of its type parameter, or empty. The `layouts` are those with `f32` and `f64` for that.
    pub fn record(&mut self, [kind, name, real]: [&str; 3], layouts: [std::alloc::Layout; 2], fields: &[(&str, &str)]) {
        let declare = |&(rust_type, field): &(&str, &str)| {
            let (before, after) = translate(rust_type);
            format!(" {before} {field}{after};")
        };
        let (fields, [single, double]) = (fields.iter().map(declare).collect::<String>(), layouts);
        if kind == "fields" {
            self.line(format_args!("#define {name}_FIELDS{}", fields.trim_end_matches(';')));
        } else if real.is_empty() {
            self.line(format_args!("struct alignas({}) {name} {{{fields} }};", single.align()));
            self.line(format_args!("static_assert(sizeof({name}) == {});", single.size()));
        } else {
            let align = format!("sizeof({real}) == 4 ? {} : {}", single.align(), double.align());
            self.line(format_args!("template <class {real}> struct alignas({align}) {name} {{{fields} }};"));
            let sizes =
                format!("sizeof({name}<float>) == {} && sizeof({name}<double>) == {}", single.size(), double.size());
            self.line(format_args!("static_assert({sizes});"));
        }
    }

    pub fn finish(self) -> String {
        self.0 + "}\n"
    }
}
