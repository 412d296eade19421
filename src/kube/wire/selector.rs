//! Label and field selectors, as far as needed to know that a watch covers an object.

use std::collections::BTreeMap;

/// Requirements that an object must all meet. With none it selects every object.
#[derive(Debug, Default, PartialEq)]
pub struct Selector(Vec<Requirement>);

/// One term of a selector.
#[derive(Debug, PartialEq)]
struct Requirement {
    key: String,
    test: Test,
}

/// What a term demands of its key's value.
#[derive(Debug, PartialEq)]
enum Test {
    Exists(bool),
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl Selector {
    /// None for what is not a label selector.
    pub fn labels(text: &str) -> Option<Self> {
        if text.trim().is_empty() {
            return Some(Self(Vec::new()));
        }
        let mut in_set = false;
        let terms = text.split(|character| {
            in_set = (in_set || character == '(') && character != ')';
            character == ',' && !in_set
        });
        terms
            .map(|term| label_requirement(term.trim()))
            .collect::<Option<_>>()
            .map(Self)
    }

    /// None unless it selects by name and namespace alone: other fields differ from kind to kind.
    pub fn fields(text: &str) -> Option<Self> {
        let requirement = |term: &str| {
            let (key, rest) = term.split_at(term.find(['!', '='])?);
            let known =
                matches!(key, "metadata.name" | "metadata.namespace") && !rest.contains('\\');
            let (test, value) = equality(rest).filter(|_| known)?;
            Some(Requirement {
                key: key.into(),
                test: test(vec![value.into()]),
            })
        };
        text.split(',')
            .filter(|term| !term.is_empty())
            .map(requirement)
            .collect::<Option<_>>()
            .map(Self)
    }

    /// Whether a label selector selects an object with these labels.
    pub fn matches_labels(&self, labels: &BTreeMap<String, String>) -> bool {
        self.matches(|key| labels.get(key).map(String::as_str))
    }

    /// Whether a field selector selects the object with this name.
    pub fn matches_fields(&self, namespace: &str, name: &str) -> bool {
        self.matches(|key| {
            Some(if key == "metadata.name" {
                name
            } else {
                namespace
            })
        })
    }

    fn matches<'a>(&self, lookup: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|Requirement { key, test }| {
            let value = lookup(key);
            let among = |set: &[String]| {
                value.is_some_and(|value| set.iter().any(|member| member == value))
            };
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match test {
                Test::Exists(wanted) => value.is_some() == *wanted,
                Test::In(set) => among(set),
                Test::NotIn(set) => !among(set),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

/// The field selector for one object.
pub fn by_name(name: &str) -> String {
    format!(
        "metadata.name={}",
        name.replace('\\', "\\\\")
            .replace(',', "\\,")
            .replace('=', "\\=")
    )
}

fn label_requirement(term: &str) -> Option<Requirement> {
    let (absent, term) = term
        .strip_prefix('!')
        .map_or((false, term), |rest| (true, rest.trim_start()));
    let (key, rest) = term.split_at(
        term.find(|character| !is_word(character))
            .unwrap_or(term.len()),
    );
    let rest = rest.trim_start();
    let word = |text: &str| Some(text.trim().to_owned()).filter(|word| word.chars().all(is_word));
    let set = |text: &str| {
        text.trim()
            .strip_prefix('(')?
            .strip_suffix(')')?
            .split(',')
            .map(word)
            .collect::<Option<_>>()
    };
    let test = if rest.is_empty() {
        Test::Exists(!absent)
    } else if absent {
        return None;
    } else if let Some((test, value)) = equality(rest) {
        test(vec![word(value)?])
    } else if let Some(values) = rest.strip_prefix("in") {
        Test::In(set(values)?)
    } else if let Some(values) = rest.strip_prefix("notin") {
        Test::NotIn(set(values)?)
    } else if let Some(bound) = rest.strip_prefix('>') {
        Test::Above(bound.trim().parse().ok()?)
    } else {
        Test::Below(rest.strip_prefix('<')?.trim().parse().ok()?)
    };
    (!key.is_empty()).then(|| Requirement {
        key: key.into(),
        test,
    })
}

/// Makes [`Test::In`] or [`Test::NotIn`].
type SetTest = fn(Vec<String>) -> Test;

fn equality(text: &str) -> Option<(SetTest, &str)> {
    let operators: [(&str, SetTest); 3] = [("!=", Test::NotIn), ("==", Test::In), ("=", Test::In)];
    operators
        .into_iter()
        .find_map(|(operator, test)| Some((test, text.strip_prefix(operator)?)))
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_' | '.' | '/')
}
