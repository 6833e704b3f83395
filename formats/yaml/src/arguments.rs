//! Parameter files: one `NAME=VALUE` or `NAME: VALUE` on each line.

use std::{collections::BTreeMap, io::Read};

use crate::Error;

const MAX_FILE_BYTES: usize = 8 << 20;

/// Reads a parameter file. The last of a repeated name wins.
pub fn read_arguments(input: impl Read) -> Result<BTreeMap<String, String>, Error> {
    let text = crate::read_text(input, "a parameter file", MAX_FILE_BYTES)?.replace("\r\n", "\n");
    // Joined files have a byte-order mark on later lines too.
    let lines = text.split(['\n', '\r']).map(|line| line.trim_start_matches('\u{feff}').trim()).zip(1..);
    let settings = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#') && *line != "---");
    settings.map(|(line, number)| setting(line).map_err(|cause| Error::at(number, cause))).collect()
}

fn setting(line: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        line.strip_prefix("export ").unwrap_or(line).split_once(['=', ':']).ok_or("expected NAME=VALUE")?;
    let name = Some(name.trim())
        .filter(|name| !name.is_empty() && !name.contains(char::is_whitespace))
        .ok_or("expected NAME=VALUE")?;
    let value = match value.trim_start().chars().next() {
        Some(quote @ ('"' | '\'')) => quoted(&value.trim_start()[1..], quote)?,
        _ => match value.split_once('#') {
            Some((before, _)) if before.ends_with(char::is_whitespace) => before.trim().to_owned(),
            // oc would cut a password short here.
            Some(_) => return Err("`#` could start a comment or be part of the value; put the value in quotes"),
            None => value.trim().to_owned(),
        },
    };
    Ok((name.to_owned(), value))
}

fn quoted(text: &str, quote: char) -> Result<String, &'static str> {
    let (mut value, mut characters) = (String::new(), text.chars());
    loop {
        match characters.next().ok_or("the quote is not closed on this line")? {
            end if end == quote => break,
            '\\' if quote == '"' => match characters.next().unwrap_or_default() {
                'n' => value.push('\n'),
                escaped @ ('"' | '\\') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            character => value.push(character),
        }
    }
    let rest = characters.as_str().trim_start();
    if rest.is_empty() || rest.starts_with('#') { Ok(value) } else { Err("there is text after the closing quote") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_forms_are_read() {
        let file = "\u{feff}# note\r\n\r\nexport A = x,B=y  # why\r\nB: http://é\rC=\"a#b\\n\\\"\"\r\nD='$A\\n'\r\nE=";
        let values: Vec<_> = read_arguments(file.as_bytes()).unwrap().into_values().collect();
        assert_eq!(values, ["x,B=y", "http://é", "a#b\n\"", "$A\\n", ""]);
    }

    #[test]
    fn an_ambiguous_line_is_refused_by_number() {
        for line in ["A=pass#word", "A=\"open", "A='a' b", "no separator"] {
            assert_eq!(read_arguments(format!("OK=1\n{line}").as_bytes()).unwrap_err().line, 2);
        }
    }
}
