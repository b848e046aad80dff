//! Pair functions that report all that they are given, and checks of their sums against the oracle's pairs.

use std::array::from_fn;

use bytemuck::{Pod, Zeroable};
use nearkin_pairlist::oracle::{self, AtomPair};
use nearkin_pairlist::{Buffer, Pair, PairData, PairFunction, PairList, Parity, Real, Result};

use super::Case;

const TABLE_LEN: u32 = 13;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Tags {
    first: u32,
    rest: [u32; 2],
}

/// It has fields, tables and many outputs, and no parity. All outputs but the last four are small integers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Echo {
    pub modulus: u32,
}

// SAFETY: the source touches nothing but its arguments.
unsafe impl<T: Real> PairFunction<T> for Echo {
    type Fields = Tags;
    type Sums = [T; 13];

    const CUDA: &str = "
        struct Parameters { unsigned modulus; };
        struct Fields { unsigned first, rest[2]; };
        __device__ void evaluate(const Parameters& self, const Pair<Fields>& pair, real* out) {
            out[0] = 1;
            out[1] = pair.i % self.modulus;
            out[2] = pair.j % self.modulus;
            out[3] = pair.is_excluded;
            out[4] = pair.is_excluded ? pair.j % self.modulus : 0;
            out[5] = pair.target.first + 2 * pair.target.rest[1];
            out[6] = pair.source.first + 2 * pair.source.rest[0];
            out[7] = pair.table(0, (pair.i + 2 * pair.j) % 13);
            out[8] = pair.table(1, pair.j % 2);
            out[9] = pair.vector.x, out[10] = pair.vector.y, out[11] = pair.vector.z, out[12] = pair.distance2;
        }";

    fn evaluate(&self, pair: &Pair<T, Tags>) -> [T; 13] {
        let whole = |value: u32| T::from_f64(value.into());
        [
            T::one(),
            whole(pair.i % self.modulus),
            whole(pair.j % self.modulus),
            whole(pair.is_excluded.into()),
            whole(if pair.is_excluded { pair.j % self.modulus } else { 0 }),
            whole(pair.target.first + 2 * pair.target.rest[1]),
            whole(pair.source.first + 2 * pair.source.rest[0]),
            pair.table(0, ((pair.i + 2 * pair.j) % TABLE_LEN) as usize),
            pair.table(1, pair.j as usize % 2),
            pair.vector[0],
            pair.vector[1],
            pair.vector[2],
            pair.distance2,
        ]
    }
}

/// It has a parity, and no fields or parameters.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Mirrored;

// SAFETY: the source touches nothing but its arguments.
unsafe impl<T: Real> PairFunction<T> for Mirrored {
    type Fields = ();
    type Sums = [T; 3];

    const PARITY: &[Parity] = &[Parity::Even, Parity::Odd, Parity::Odd];
    const CUDA: &str = "
        struct Parameters {};
        struct Fields {};
        __device__ void evaluate(const Parameters&, const Pair<Fields>& pair, real* out) {
            out[0] = pair.is_excluded ? 1000 : 1;
            out[1] = real(pair.j % 64) - real(pair.i % 64);
            out[2] = pair.vector.x;
        }";

    fn evaluate(&self, pair: &Pair<T, ()>) -> [T; 3] {
        let [i, j] = [pair.i, pair.j].map(|atom| T::from_f64((atom % 64).into()));
        [T::from_f64(if pair.is_excluded { 1000.0 } else { 1.0 }), j - i, pair.vector[0]]
    }
}

impl<T: Real> Case<T> {
    /// Checks the sums of `terms`. The last outputs are lengths to the given `powers`, and the others are exact.
    fn assert_sums<const N: usize>(
        &self,
        sums: &Buffer<[T; N]>,
        powers: &[i32],
        terms: impl Fn(&AtomPair) -> [f64; N],
    ) -> Result<()> {
        let (device, sums, rounding) = (sums.device(), sums.to_vec()?, self.rounding());
        assert_eq!(sums.len(), self.positions.len(), "rows on {device}");
        for (atom, sums) in sums.iter().enumerate() {
            let row: Vec<_> = oracle::row(&self.system(), atom).iter().map(&terms).collect();
            let pairs = row.len() as f64;
            let error = pairs * (2.0 * rounding + pairs.sqrt() * T::epsilon().into() * self.cutoff);
            for (output, &sum) in sums.iter().enumerate() {
                let power = (output + powers.len()).checked_sub(N).map(|k| powers[k]);
                let slack = power.map_or(0.0, |power| error * self.cutoff.powi(power - 1));
                let wanted: f64 = row.iter().map(|terms| terms[output]).sum();
                let is_right = (sum.into() - wanted).abs() <= slack;
                assert!(
                    is_right,
                    "output {output} of atom {atom} is {sum}, not {wanted} within {slack:e}, on {device}"
                );
            }
        }
        Ok(())
    }

    /// One field and one table come from the host, and the others from the device.
    pub fn check_echo(&self, list: &mut PairList<T>) -> Result<()> {
        let (device, atoms) = (list.device().clone(), 0..self.positions.len() as u32);
        let (first, rest) = (|atom: u32| atom * 7 % 31, |atom: u32| [atom % 5, atom * 3 % 17]);
        let firsts: Vec<_> = atoms.clone().map(first).collect();
        let rests = device.upload(&atoms.map(rest).collect::<Vec<_>>())?;
        let squares: [T; TABLE_LEN as usize] = from_fn(|k| T::from_f64((k * k) as f64));
        let signs = device.upload(&[T::one(), -T::one()])?;
        let (data, mut sums) =
            (PairData::new().field(&firsts).field(&rests).table(&squares).table(&signs), Buffer::new(&device));
        list.sum(&Echo { modulus: 61 }, &data, &mut sums)?;
        self.assert_sums(&sums, &[1, 1, 1, 2], |pair| {
            let ([i, j], [x, y, z], excluded) = (pair.atoms, pair.vector, u32::from(pair.is_excluded));
            let (target, source) = (first(i) + 2 * rest(i)[1], first(j) + 2 * rest(j)[0]);
            let whole =
                [1, i % 61, j % 61, excluded, excluded * (j % 61), target, source, ((i + 2 * j) % TABLE_LEN).pow(2)];
            let others = [if j % 2 == 0 { 1.0 } else { -1.0 }, x, y, z, pair.distance.powi(2)];
            from_fn(|k| whole.get(k).map_or_else(|| others[k - whole.len()], |&value| value.into()))
        })
    }

    pub fn check_mirrored(&self, list: &mut PairList<T>) -> Result<()> {
        let mut sums = Buffer::new(list.device());
        list.sum(&Mirrored, &PairData::new(), &mut sums)?;
        self.assert_sums(&sums, &[1], |pair| {
            let [i, j] = pair.atoms.map(|atom| f64::from(atom % 64));
            [if pair.is_excluded { 1000.0 } else { 1.0 }, j - i, pair.vector[0]]
        })
    }
}
