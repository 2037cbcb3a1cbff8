//! Enums whose variants are stored and printed under their own names.

/// Makes an enum convert to its text, and stored text compare with it. The enum derives strum's `EnumString` and
/// `IntoStaticStr`.
macro_rules! impl_words {
    ($name:ident) => {
        impl $name {
            /// Returns the word as it is stored and printed.
            pub fn as_str(self) -> &'static str {
                self.into()
            }

            /// Reads a stored word. It returns `None` for one that another version or program wrote.
            pub fn parse(text: &str) -> Option<Self> {
                text.parse().ok()
            }
        }

        impl From<$name> for String {
            fn from(word: $name) -> Self {
                word.as_str().into()
            }
        }

        impl PartialEq<$name> for &str {
            fn eq(&self, word: &$name) -> bool {
                *self == word.as_str()
            }
        }

        impl PartialEq<$name> for String {
            fn eq(&self, word: &$name) -> bool {
                self == word.as_str()
            }
        }
    };
}

pub(crate) use impl_words;
