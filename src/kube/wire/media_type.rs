//! A media type, read as loosely as the API server reads it.
//!
//! The `mime` crate refuses `a/b ; c=d` and `a/b; c`. The server takes a patch under either, and a
//! write whose type we failed to read could pass a fence.

/// A `Content-Type`, or one choice of an `Accept` header.
#[derive(Clone, Copy)]
pub struct MediaType<'a>(pub &'a str);

impl<'a> MediaType<'a> {
    /// Whether it is this type, with any parameters.
    pub fn is(self, essence: &str) -> bool {
        (self.parts().next()).is_some_and(|own| own.eq_ignore_ascii_case(essence))
    }

    /// The names and values of its parameters.
    pub fn parameters(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.parts().skip(1).filter_map(|part| part.split_once('='))
    }

    fn parts(self) -> impl Iterator<Item = &'a str> {
        self.0.split(';').map(str::trim)
    }
}
