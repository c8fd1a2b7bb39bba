//! The macro's arguments.

use kdsl::Compiler;
use proc_macro2::{TokenStream, TokenTree};
use syn::parse::{Parse, ParseStream};
use syn::{Ident, LitBool, LitInt, LitStr, Token, parenthesized};

pub struct Settings {
    pub path: LitStr,
    pub compiler: Compiler,
    pub verify: bool,
}

impl Parse for Settings {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let path = input.parse()?;
        let (mut compiler, mut verify) = (Compiler::new(), true);
        while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
            let key: Ident = input.parse()?;
            match key.to_string().as_str() {
                "define" => compiler = with_defines(compiler, input)?,
                "arch" => {
                    let text: LitStr = value(input)?;
                    let refusal = |reason| syn::Error::new(text.span(), reason);
                    let target: kdsl_abi::Target = text.value().parse().map_err(refusal)?;
                    compiler = compiler.target(target.into());
                }
                "checked" => {
                    let checked = value::<LitBool>(input)?.value;
                    compiler = compiler.checked(checked).line_info(checked);
                }
                "limit" => compiler = compiler.limit(value::<LitInt>(input)?.base10_parse()?),
                "verify" => verify = value::<LitBool>(input)?.value,
                _ => {
                    let known = "expected `define(..)`, `arch`, `checked`, `limit` or `verify`";
                    return Err(syn::Error::new(key.span(), known));
                }
            }
        }
        Ok(Self {
            path,
            compiler,
            verify,
        })
    }
}

fn value<T: Parse>(input: ParseStream) -> syn::Result<T> {
    input.parse::<Token![=]>()?;
    input.parse()
}

/// A value is the tokens up to the next comma. One that holds a comma is written as a string.
fn with_defines(mut compiler: Compiler, input: ParseStream) -> syn::Result<Compiler> {
    let list;
    parenthesized!(list in input);
    while !list.is_empty() {
        let name: Ident = list.parse()?;
        list.parse::<Token![=]>()?;
        let mut tokens = TokenStream::new();
        while !list.is_empty() && list.parse::<Option<Token![,]>>()?.is_none() {
            tokens.extend([list.parse::<TokenTree>()?]);
        }
        let quoted = syn::parse2::<LitStr>(tokens.clone()).map(|text| text.value());
        compiler = compiler.define(&name.to_string(), quoted.unwrap_or(tokens.to_string()));
    }
    Ok(compiler)
}
