//! Which regular expressions a service's schemas may hold.

use std::collections::HashMap;

use jsonschema::PatternOptions;

const MAX_PATTERN_BYTES: usize = 4096;
/// A pattern is charged each of these that it is tried within. `\p{L}{200}` needs the last.
const COMPILED_BYTES: [usize; 3] = [32 << 10, 1 << 20, 10 << 20];
const MAX_TOTAL_BYTES: usize = 64 << 20;

/// The patterns of one service. Compiling takes time and memory that a pattern's length does not show.
#[derive(Default)]
pub struct Patterns {
    known: HashMap<String, bool>,
    spent: usize,
}

impl Patterns {
    /// Whether `pattern` compiles. It is an error if the service has no room to find out.
    pub fn accepts(&mut self, pattern: &str) -> Result<bool, String> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(format!("a pattern may take at most {MAX_PATTERN_BYTES} bytes"));
        }
        if let Some(is_valid) = self.known.get(pattern) {
            return Ok(*is_valid);
        }
        let is_valid = self.compiles(pattern)?;
        self.known.insert(pattern.to_owned(), is_valid);
        Ok(is_valid)
    }

    fn compiles(&mut self, pattern: &str) -> Result<bool, String> {
        let schema = serde_json::json!({"pattern": pattern});
        for limit in COMPILED_BYTES {
            self.spent += limit;
            if self.spent > MAX_TOTAL_BYTES {
                return Err(format!("the patterns compile to more than {} MiB", MAX_TOTAL_BYTES >> 20));
            }
            let options = jsonschema::draft4::options().with_pattern_options(PatternOptions::regex().size_limit(limit));
            if options.build(&schema).is_ok() {
                return Ok(true);
            }
            // More room helps only a pattern whose syntax is right. `\cJ` is right for a schema alone, and small.
            if regex_syntax::ast::parse::Parser::new().parse(pattern).is_err() {
                break;
            }
        }
        Ok(false)
    }
}
