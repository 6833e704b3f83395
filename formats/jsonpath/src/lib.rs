//! Kubernetes JSONPath templates, such as `mysql://{.spec.clusterIP}:{.spec.ports[?(.name=="mysql")].port}`.
//!
//! This is kubectl's dialect and not RFC 9535: paths sit in braces among text, names may hold `-`
//! and `\.`, and a filter's `@` is optional. `range` is not supported.
//!
//! ```
//! use format_jsonpath::{Part, evaluate};
//!
//! let root = serde_json::json!({"ports": [{"name": "sql", "port": 5432}]});
//! let parts = evaluate(r#"db:{.ports[?(@.name=="sql")].port}"#, &root)?;
//! assert_eq!(parts, [Part::Text("db:"), Part::Matches(vec![&5432.into()])]);
//! # Ok::<(), format_jsonpath::Error>(())
//! ```

#[cfg(test)]
mod properties;

use std::cmp::Ordering;

use format_json::items;
use serde_json::Value;

/// Bounds the recursion of filters.
const MAX_STEPS: usize = 64;
/// How many values all the paths of a template may look at.
const MAX_VISITS: usize = 1_000_000;
/// Longer operators come first. Each lists the orderings that satisfy it; `None` is "unrelated".
const OPERATORS: [(&str, &[Option<Ordering>]); 6] = [
    ("==", &[Some(Ordering::Equal)]),
    ("!=", &[Some(Ordering::Less), Some(Ordering::Greater), None]),
    ("<=", &[Some(Ordering::Less), Some(Ordering::Equal)]),
    (">=", &[Some(Ordering::Greater), Some(Ordering::Equal)]),
    ("<", &[Some(Ordering::Less)]),
    (">", &[Some(Ordering::Greater)]),
];

/// One piece of an evaluated template.
#[derive(Debug, Clone, PartialEq)]
pub enum Part<'a> {
    /// Text outside braces, or quoted inside them.
    Text(&'a str),
    /// What one `{path}` found. A missing key finds nothing.
    Matches(Vec<&'a Value>),
}

/// A template that cannot be evaluated. It quotes neither the template nor any value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The template is malformed.
    #[error("invalid JSONPath: expected {expected} at character {position}")]
    Syntax {
        /// What should have come next.
        expected: &'static str,
        /// Counted from 1.
        position: usize,
    },
    /// A path has too many steps, or matches too much.
    #[error("the JSONPath is too complex")]
    TooComplex,
}

/// Runs a template on `root`.
pub fn evaluate<'a>(template: &'a str, root: &'a Value) -> Result<Vec<Part<'a>>, Error> {
    let (mut parser, mut parts) = (Parser { template, rest: template, steps: 0 }, Vec::new());
    let mut visits = 0;
    while !parser.rest.is_empty() {
        if !parser.rest.starts_with('{') {
            parts.push(Part::Text(parser.take_while(|next| next != '{')));
            continue;
        }
        parser.expect("{")?;
        parser.steps = 0;
        parts.push(match parser.quoted()? {
            Some(text) => Part::Text(text),
            None => Part::Matches(follow(&parser.path()?, root, &mut visits)?),
        });
        parser.expect("}")?;
    }
    Ok(parts)
}

enum Step {
    Keys(Vec<String>),
    Indexes(Vec<i64>),
    Slice(Option<i64>, Option<i64>),
    Children,
    Descendants,
    Filter(Vec<Step>, Option<(&'static [Option<Ordering>], Value)>),
}

fn follow<'a>(path: &[Step], root: &'a Value, visits: &mut usize) -> Result<Vec<&'a Value>, Error> {
    path.iter().try_fold(vec![root], |values, step| {
        values
            .into_iter()
            .try_fold(Vec::new(), |mut found, value| step.apply(value, &mut found, visits).map(|()| found))
    })
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    items(value).iter().chain(value.as_object().into_iter().flat_map(|entries| entries.values()))
}

fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => left.as_f64().partial_cmp(&right.as_f64()),
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        _ => (left == right).then_some(Ordering::Equal),
    }
}

impl Step {
    fn apply<'a>(&self, value: &'a Value, found: &mut Vec<&'a Value>, visits: &mut usize) -> Result<(), Error> {
        let list = items(value);
        *visits += 1 + match self {
            Self::Keys(keys) => keys.len(),
            Self::Indexes(indexes) => indexes.len(),
            _ => value.as_object().map_or(list.len(), serde_json::Map::len),
        };
        if *visits > MAX_VISITS {
            return Err(Error::TooComplex);
        }
        let position = |index: i64| usize::try_from(if index < 0 { index + list.len() as i64 } else { index }).ok();
        match self {
            Self::Keys(keys) => found.extend(keys.iter().filter_map(|key| value.get(key))),
            Self::Indexes(indexes) => found.extend(indexes.iter().filter_map(|index| list.get(position(*index)?))),
            Self::Slice(start, end) => {
                let [start, end] = [start, end].map(|bound| bound.map(|bound| position(bound).unwrap_or(0)));
                found.extend(list.iter().take(end.unwrap_or(list.len())).skip(start.unwrap_or(0)));
            }
            Self::Children => found.extend(children(value)),
            Self::Descendants => {
                found.push(value);
                children(value).try_for_each(|child| self.apply(child, found, visits))?;
            }
            Self::Filter(path, test) => {
                let passes = |left| test.as_ref().is_none_or(|(wanted, right)| wanted.contains(&compare(left, right)));
                for item in list {
                    found.extend(follow(path, item, visits)?.into_iter().any(passes).then_some(item));
                }
            }
        }
        Ok(())
    }
}

struct Parser<'a> {
    template: &'a str,
    rest: &'a str,
    steps: usize,
}

impl<'a> Parser<'a> {
    fn mistake(&self, expected: &'static str) -> Error {
        Error::Syntax { expected, position: self.template.chars().count() - self.rest.chars().count() + 1 }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &'static str) -> Result<(), Error> {
        if self.eat(token) { Ok(()) } else { Err(self.mistake(token)) }
    }

    fn take_while(&mut self, mut keep: impl FnMut(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|next| !keep(next)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn quoted(&mut self) -> Result<Option<&'a str>, Error> {
        let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) else { return Ok(None) };
        let text = self.take_while(|next| !quote.contains(next));
        self.expect(quote).map(|()| Some(text))
    }

    fn name(&mut self) -> String {
        let mut is_escaped = false;
        let name = self.take_while(|next| {
            let keep = is_escaped || !(next.is_whitespace() || ".,[]{}()$@=!<>".contains(next));
            is_escaped = !is_escaped && next == '\\';
            keep
        });
        name.replace('\\', "")
    }

    fn integer(&mut self) -> Option<i64> {
        self.rest = self.rest.trim_start();
        self.take_while(|next| next == '-' || next.is_ascii_digit()).parse().ok()
    }

    fn path(&mut self) -> Result<Vec<Step>, Error> {
        let mut path = Vec::new();
        let _ = self.eat("$") || self.eat("@");
        loop {
            self.steps += 1;
            if self.steps > MAX_STEPS {
                return Err(Error::TooComplex);
            } else if self.eat("[") {
                path.push(self.subscript()?);
                self.expect("]")?;
                continue;
            } else if self.eat("..") {
                path.push(Step::Descendants);
            } else if !self.eat(".") {
                return Ok(path);
            }
            match self.name() {
                name if name == "*" => path.push(Step::Children),
                name if name.is_empty() => {}
                name => path.push(Step::Keys(vec![name])),
            }
        }
    }

    fn subscript(&mut self) -> Result<Step, Error> {
        if self.eat("*") {
            return Ok(Step::Children);
        } else if self.eat("?(") {
            let path = self.path()?;
            let operator = OPERATORS.into_iter().find(|(operator, _)| self.eat(operator));
            let test = operator.map(|(_, wanted)| Ok((wanted, self.literal()?))).transpose()?;
            return self.expect(")").map(|()| Step::Filter(path, test));
        } else if let Some(first) = self.quoted()? {
            let mut keys = vec![first];
            while self.eat(",") {
                keys.push(self.quoted()?.ok_or_else(|| self.mistake("a quoted key"))?);
            }
            return Ok(Step::Keys(keys.into_iter().map(|key| key.replace('\\', "")).collect()));
        }
        let first = self.integer();
        if self.eat(":") {
            return Ok(Step::Slice(first, self.integer()));
        }
        let mut indexes = vec![first];
        while self.eat(",") {
            indexes.push(self.integer());
        }
        indexes.into_iter().collect::<Option<_>>().map(Step::Indexes).ok_or_else(|| self.mistake("an index or a key"))
    }

    fn literal(&mut self) -> Result<Value, Error> {
        match self.quoted()? {
            Some(text) => Ok(text.into()),
            None => serde_json::from_str(self.take_while(|next| next != ')'))
                .map_err(|_| self.mistake("a string, a number or a boolean")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn render(template: &str) -> Result<String, Error> {
        let root = json!({
            "data": {"database-user": "ann", "a.b": "dotted"},
            "ports": [{"name": "mysql", "port": 3306}, {"name": "web", "port": 80, "tls": true}],
        });
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let parts = evaluate(template, &root)?.into_iter().map(|part| match part {
            Part::Text(text) => text.to_owned(),
            Part::Matches(values) => values.into_iter().map(text).collect::<Vec<_>>().join("|"),
        });
        Ok(parts.collect())
    }

    #[test]
    fn paths_find_what_kubectl_finds() {
        for (template, expected) in [
            (r#"mysql://{.data.database-user}:{.ports[?(.name=="mysql")].port} "#, "mysql://ann:3306 "),
            ("{.data['database-user']} {$.data['a.b','none']}", "ann dotted"),
            (r"{.data.a\.b}{.data['a\.b']}", "dotteddotted"),
            ("{.ports[0].name}{ .ports[-1].name }{.ports[2].name}", "mysqlweb"),
            ("{.ports[*].port} {..port} {.ports[1,0].port}", "3306|80 3306|80 80|3306"),
            ("{.ports[1:].port} {.ports[:-1].port} {.ports[-9:9].port}", "80 3306 3306|80"),
            ("{.ports[?(@.port < 100)].name} {.ports[?(@.tls)].name} {.ports[?(@.name!='web')].name}", "web web mysql"),
            (r#"{.none.deeper}{"}"}é"#, "}é"),
        ] {
            assert_eq!(render(template).as_deref(), Ok(expected), "{template}");
        }
    }

    #[test]
    fn a_malformed_template_is_refused_with_its_position() {
        assert_eq!(render("é{.a"), Err(Error::Syntax { expected: "}", position: 5 }));
        for template in ["{.a[}", "{.a['b}", "{.a[?(@.b==)]}", "{range .a}", "{.a[1,]}", "{"] {
            assert!(matches!(render(template), Err(Error::Syntax { .. })), "{template}");
        }
    }

    #[test]
    fn work_is_limited_over_the_whole_template() {
        let root = json!(vec![vec![0; 100]; 100]);
        assert!(evaluate("{..}", &root).is_ok());
        for template in ["{..}".repeat(100), format!("{{..[{}'a']}}", "'a',".repeat(200))] {
            assert_eq!(evaluate(&template, &root), Err(Error::TooComplex));
        }
    }

    #[test]
    fn endless_nesting_is_refused() {
        assert_eq!(render(&format!("{{{}", "[?(@".repeat(100_000))), Err(Error::TooComplex));
    }
}
