//! The SIMD loops are slow to compile. Reaching them through functions that are not generic compiles them here, once,
//! rather than in each crate that uses a search.

/// Defines a function that is generic over a `Real`, and whose body is compiled in this crate for each precision.
macro_rules! precompiled {
    ($(#[$doc:meta])* $vis:vis fn $name:ident<$real:ident>($($arg:ident: $type:ty),* $(,)?) -> $result:ty $body:block) => {
        $(#[$doc])*
        $vis fn $name<$real: nearkin_kernels::Real>($($arg: $type),*) -> $result {
            let single = {
                type $real = f32;
                #[inline(never)]
                fn single($($arg: $type),*) -> $result $body
                single as fn($($type),*) -> $result as *const ()
            };
            let double = {
                type $real = f64;
                #[inline(never)]
                fn double($($arg: $type),*) -> $result $body
                double as fn($($type),*) -> $result as *const ()
            };
            let chosen = if size_of::<$real>() == 4 { single } else { double };
            // SAFETY: `Real` is sealed to f32 and f64, so its size tells which one it is, and the function that was
            // chosen has this very signature.
            let chosen = unsafe { std::mem::transmute::<*const (), fn($($type),*) -> $result>(chosen) };
            chosen($($arg),*)
        }
    };
}

pub(super) use precompiled;
