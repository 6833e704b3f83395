//! A draft, and its text.

use format_json::{items, text};
use serde_json::{Value, json};

use super::{
    chart::Chart,
    keys::Key,
    login::DEFAULT_NAME,
    origin::Origin,
    probe::Setting,
    rendering::{Object, for_any_instance},
};

const WIDTH: usize = 116;
const MOST_LISTED: usize = 6;
const MOST_TAGS: usize = 10;
const MOST_GIB: u64 = 100;
const LONGEST_DESCRIPTION: usize = 250;

/// None is `updatable`. A server reads the names only when it first starts, and a StatefulSet's claims cannot change.
pub(super) struct Parameter {
    fields: Vec<(&'static str, Value)>,
    /// Where it goes.
    pub(super) setting: Setting,
}

impl Parameter {
    fn name(key: &Key, name: &str, title: &str, description: String, default: &str, lengths: (u64, u64)) -> Self {
        let shortest = key.schema["minLength"].as_u64().unwrap_or_default().max(lengths.0);
        let longest = key.schema["maxLength"].as_u64().unwrap_or(u64::MAX).min(lengths.1);
        let fields = vec![
            ("name", json!(name)),
            ("title", json!(title)),
            ("description", json!(description)),
            ("type", json!("string")),
            ("default", json!(default)),
            ("pattern", json!("^[a-z][a-z0-9_]*$")),
            ("min_length", json!(shortest)),
            ("max_length", json!(longest)),
        ];
        Self { fields, setting: Setting::new(key, format!("${{.parameters.{name}}}"), default) }
    }

    pub(super) fn database(key: &Key) -> Self {
        let description = "Lower-case letters, digits and underscores".to_owned();
        Self::name(key, "database", "Database name", description, DEFAULT_NAME, (1, 63))
    }

    /// `taken` is a user that the server has anyway, or empty.
    pub(super) fn user(key: &Key, default: &str, taken: &str) -> Self {
        let but = if taken.is_empty() { String::new() } else { format!("; not {taken}") };
        Self::name(
            key,
            "username",
            "User name",
            format!("Lower-case letters, digits and underscores{but}"),
            default,
            (3, 32),
        )
    }

    pub(super) fn storage(key: &Key, default: u64) -> Self {
        let fields = vec![
            ("name", json!("storage_gib")),
            ("title", json!("Storage (GiB)")),
            ("description", json!("The size of each data volume")),
            ("type", json!("int")),
            ("default", json!(default)),
            ("minimum", json!(1)),
            ("maximum", json!(default.max(MOST_GIB))),
        ];
        Self { fields, setting: Setting::new(key, "${.parameters.storage_gib}Gi", format!("{default}Gi")) }
    }
}

#[derive(Default)]
pub(super) struct Document {
    pub(super) doubts: Vec<String>,
    pub(super) parameters: Vec<Parameter>,
    /// In the order of their paths.
    pub(super) values: Vec<Setting>,
    objects: Vec<String>,
    pub(super) credentials: Vec<(&'static str, String)>,
    /// The condition of the object `resource` that must be true.
    pub(super) condition: Option<&'static str>,
    suggestion: Vec<String>,
}

/// The first few, each once.
pub(super) fn listed(mut names: Vec<String>) -> String {
    names.sort();
    names.dedup();
    let rest = names.split_off(names.len().min(MOST_LISTED)).len();
    names.join(", ") + &if rest > 0 { format!(" and {rest} more") } else { String::new() }
}

/// Text is quoted unless YAML reads it as it is.
fn scalar(value: &Value) -> String {
    let is_plain = |text: &str| {
        text.chars().all(|it| it == ' ' || it.is_ascii_graphic())
            && text.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '$')
            && format_yaml::parse(&format!("key: {text}")).is_ok_and(|tree| tree.to_json()["key"] == text)
    };
    value.as_str().filter(|text| is_plain(text)).map_or_else(|| value.to_string(), str::to_owned)
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Wraps a comment. `first` starts its first line, and `next` the others.
fn comment(text: &str, first: &str, next: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in one_line(text).split_terminator(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            Some(_) => lines.push(format!("{next} {word}")),
            None => lines.push(format!("{first} {word}")),
        }
    }
    lines
}

fn object(key: &str, api_version: &str, kind: &str, name: &str) -> String {
    let version = if api_version == "v1" { String::new() } else { format!("apiVersion: {}, ", json!(api_version)) };
    let kind =
        if kind.bytes().all(|it| it.is_ascii_alphanumeric()) { kind.to_owned() } else { json!(kind).to_string() };
    format!("  {key}: {{{version}kind: {kind}, name: {}}}", json!(for_any_instance(name)))
}

fn health(condition: &str) -> [String; 3] {
    let value = format!("  - value: ${{.objects.resource.status.conditions[?(@.type==\"{condition}\")].status}}");
    ["health:".to_owned(), value, "    equals: \"True\"".to_owned()]
}

fn face(name: &str, chart: &Chart, origin: &Origin) -> Vec<String> {
    let mut description = one_line(text(&chart.about["description"]));
    if description.len() > LONGEST_DESCRIPTION {
        description.truncate(
            description.find(". ").unwrap_or(usize::MAX).min(description.floor_char_boundary(LONGEST_DESCRIPTION)),
        );
    }
    let description = if description.is_empty() { &chart.name } else { &description };
    let mut lines =
        vec![format!("name: {}", scalar(&json!(name))), format!("description: {}", scalar(&json!(description)))];
    for (key, own) in [("icon", "icon"), ("documentation_url", "home")] {
        let link = Some(&chart.about[own]).filter(|link| text(link).starts_with("https://"));
        lines.extend(link.map(|link| format!("{key}: {}", scalar(link))));
    }
    let tags: Vec<_> = items(&chart.about["keywords"])
        .iter()
        .filter(|it| it.is_string())
        .map(Value::to_string)
        .take(MOST_TAGS)
        .collect();
    lines.extend((!tags.is_empty()).then(|| format!("tags: [{}]", tags.join(", "))));
    lines.push("chart:".to_owned());
    match origin {
        Origin::Local(_) => lines.push(format!("  file: {}", scalar(&json!(chart.file_name())))),
        Origin::Remote { repository, name, plain_http, .. } => {
            let fields = [("repository", repository), ("name", name), ("version", &chart.version)];
            lines.extend(fields.map(|(key, value)| format!("  {key}: {}", scalar(&json!(value)))));
            lines.extend(plain_http.then(|| "  plain_http: true".to_owned()));
        }
    }
    lines
}

impl Document {
    pub(super) fn add_object(&mut self, key: &str, api_version: &str, kind: &str, name: &str) {
        self.objects.push(object(key, api_version, kind, name));
    }

    /// What to fill in for a resource whose operator is not known.
    pub(super) fn suggest_for(&mut self, resource: &Object) {
        let (kind, name) = (resource.kind(), resource.name());
        self.suggestion = vec![
            format!("Only its operator's documentation says when a {kind} is ready, and what is made for it. Often:"),
            "objects:".to_owned(),
            object("resource", text(&resource.json["apiVersion"]), kind, name),
        ];
        if self.credentials.is_empty() {
            self.suggestion.extend([object("service", "v1", "Service", name), object("secret", "v1", "Secret", name)]);
            let credentials = [
                "credentials:",
                "  host: ${.objects.service.metadata.name}.${.instance.namespace}.svc",
                "  port: ${.objects.service.spec.ports[0].port}",
                "  password: ${.objects.secret.data.password}",
            ];
            self.suggestion.extend(credentials.map(str::to_owned));
        }
        self.suggestion.extend(health("Ready"));
    }

    fn value_lines(&self) -> Vec<String> {
        let (mut lines, mut previous) = (Vec::new(), &[][..]);
        for Setting { path, written, comment: why, .. } in &self.values {
            let shared = path.iter().zip(previous).take_while(|(one, other)| one == other).count();
            for (depth, key) in path.iter().enumerate().skip(shared) {
                let (indentation, key) = ("  ".repeat(depth + 1), scalar(&json!(key)));
                if depth + 1 < path.len() {
                    lines.push(format!("{indentation}{key}:"));
                } else {
                    lines.extend(comment(why, &format!("{indentation}#"), &format!("{indentation}#")));
                    lines.push(format!("{indentation}{key}: {}", scalar(written)));
                }
            }
            previous = path;
        }
        lines
    }

    fn parameter_lines(&self) -> Vec<String> {
        let fields = self.parameters.iter().flat_map(|parameter| {
            let fields = parameter.fields.iter().cloned().chain([("updatable", json!(false))]).enumerate();
            fields.map(|(index, (key, value))| {
                format!("  {} {key}: {}", if index == 0 { '-' } else { ' ' }, scalar(&value))
            })
        });
        fields.collect()
    }

    pub(super) fn write(&self, name: &str, chart: &Chart, origin: &Origin) -> String {
        let mut head = comment(&format!("Drafted from the chart {} {}.", chart.name, chart.version), "#", "#");
        if !self.doubts.is_empty() {
            let has_names = self.doubts.iter().any(|doubt| doubt.contains("NAME"));
            head.push(format!("# To check{}:", if has_names { " (NAME is the instance's)" } else { "" }));
            head.extend(self.doubts.iter().flat_map(|doubt| comment(doubt, "# -", "#  ")));
        }
        let section = |key: &str, lines: Vec<String>| match lines.is_empty() {
            true => lines,
            false => [vec![format!("{key}:")], lines].concat(),
        };
        let credentials = self.credentials.iter().map(|(key, value)| format!("  {key}: {}", scalar(&json!(value))));
        let sections = [
            [head, face(name, chart, origin)].concat(),
            section("parameters", self.parameter_lines()),
            section("values", self.value_lines()),
            section("objects", self.objects.clone()),
            section("credentials", credentials.collect()),
            self.condition.into_iter().flat_map(health).collect(),
            self.suggestion.iter().map(|line| format!("# {}", line.replace(char::is_control, " "))).collect(),
        ];
        let sections = sections.iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n") + "\n");
        sections.collect::<Vec<_>>().join("\n")
    }
}
