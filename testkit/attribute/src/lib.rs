//! The `#[test]` that `nearkin_testkit::main!` runs.

use proc_macro::TokenStream;
use quote::quote;
use syn::{ItemFn, parse_macro_input};

/// Registers a test. It may return a `Result`, and be marked `#[ignore]` below this attribute.
#[proc_macro_attribute]
pub fn test(_: TokenStream, item: TokenStream) -> TokenStream {
    let mut function = parse_macro_input!(item as ItemFn);
    let is_ignored = function.attrs.extract_if(.., |attribute| attribute.path().is_ident("ignore")).count() > 0;
    let name = &function.sig.ident;
    quote! {
        #function
        nearkin_testkit::harness::submit! {
            nearkin_testkit::harness::Test {
                path: concat!(module_path!(), "::", stringify!(#name)),
                is_ignored: #is_ignored,
                run: || std::process::Termination::report(#name()),
            }
        }
    }
    .into()
}
