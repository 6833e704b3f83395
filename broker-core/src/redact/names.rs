//! What a name says of its value.

/// These make a secret wherever they stand in a name, as in `PGPASSWORD`.
const STEMS: [&str; 8] = ["passw", "passphrase", "passcode", "secret", "token", "apikey", "privatekey", "accesskey"];
/// So do these, but not in running text.
const WEAK_STEMS: [&str; 3] = ["credential", "pwd", "webhook"];
/// These do so at the end of a word: `dbpass`, and not `passive`.
const ENDINGS: [&str; 11] =
    ["pass", "key", "hook", "hookurl", "keydata", "keyfile", "keypair", "keypem", "keyring", "keystore", "keytab"];
const ORDINARY: [&str; 11] = [
    "bypass",
    "compass",
    "overpass",
    "monkey",
    "turkey",
    "hockey",
    "hotkey",
    "turnkey",
    "valkey",
    "secretary",
    "tokenizer",
];
/// `partition_key` is a column.
const KINDS_OF_KEY: [&str; 7] = ["public", "partition", "sort", "foreign", "shard", "topology", "label"];
/// A name that ends in one of these tells of a secret, as `secret_name` does, and holds none.
const ABOUT: [&str; 13] = [
    "name",
    "namespace",
    "ref",
    "path",
    "type",
    "size",
    "length",
    "ttl",
    "algorithm",
    "policy",
    "enabled",
    "lifetime",
    "timeout",
];
/// A name that ends in one of these says where a service is, or who signs in.
const PUBLIC: [&str; 16] = [
    "user", "username", "host", "hostname", "address", "port", "database", "db", "dbname", "region", "zone",
    "location", "scheme", "protocol", "provider", "version",
];

/// The words of `dbAdmin_password2`, in lower case.
fn words(name: &str) -> Vec<String> {
    let (mut words, mut previous) = (Vec::<String>::new(), ' ');
    for letter in name.chars() {
        let continues = previous.is_alphabetic() && !(previous.is_lowercase() && letter.is_uppercase());
        match words.last_mut() {
            _ if !letter.is_alphabetic() => {}
            Some(word) if continues => word.extend(letter.to_lowercase()),
            _ => words.push(letter.to_lowercase().collect()),
        }
        previous = letter;
    }
    words
}

fn ends_in(words: &[String], list: &[&str]) -> bool {
    words.last().is_some_and(|last| list.contains(&last.as_str()))
}

/// Whether a parameter that cannot say that it is secret has the name of one.
pub fn is_secret_name(name: &str) -> bool {
    let words = words(name);
    let is_secret = |(place, word): (usize, &String)| {
        let single = word.strip_suffix('s').filter(|_| !word.ends_with("ss")).unwrap_or(word);
        let is_ordinary = ORDINARY.contains(&single) || (single == "key" && ends_in(&words[..place], &KINDS_OF_KEY));
        !is_ordinary
            && (STEMS.iter().chain(&WEAK_STEMS).any(|stem| word.contains(stem))
                || ENDINGS.iter().any(|end| single.ends_with(end)))
    };
    !ends_in(&words, &ABOUT) && words.iter().enumerate().any(is_secret)
}

/// Stricter, for names in running text, where `key` and `hook` are everyday words.
pub(super) fn is_plainly_secret_name(name: &str) -> bool {
    let letters = name.to_ascii_lowercase().replace(['_', '-'], "");
    STEMS.iter().any(|stem| letters.contains(stem)) && is_secret_name(name)
}

/// Whether the value is no secret even among credentials.
pub(super) fn is_public_name(name: &str) -> bool {
    let words = words(name);
    (ends_in(&words, &PUBLIC) || ends_in(&words, &ABOUT)) && !is_secret_name(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_judged_by_its_words() {
        let secret = "password PGPASSWORD db_pass dbpass MYSQL_PWD apiKey APIKEY2 ssh_keys credentials clientSecret \
                      slack_webhook_url key primary_key gpg_passphrase sshkeydata routing_key";
        let ordinary = "keyspace proxy_bypass monkey passive_mode keycloak_url valkey_host secretName token_ttl \
                        ssh_public_key partition_key region";
        assert_eq!(secret.split(' ').find(|name| !is_secret_name(name)), None);
        assert_eq!(ordinary.split(' ').find(|name| is_secret_name(name)), None);
    }
}
