//! Puts the credentials together, from objects that the last rendering has.

use format_json::text;

use super::{
    document::{Document, listed},
    endpoint::{Endpoint, Protocol},
    keys::words,
    login::Login,
    rendering::{Place, RELEASE, Rendering},
};

/// Each part is an expression or plain text.
#[derive(Default)]
pub(super) struct Credentials {
    pub(super) port: String,
    pub(super) user: Option<String>,
    pub(super) password: Option<String>,
    pub(super) database: Option<String>,
    pub(super) is_admin: bool,
}

impl Credentials {
    /// The document must have the object `service`.
    pub(super) fn write(self, protocol: Protocol, document: &mut Document) {
        let login = match (&self.user, &self.password) {
            // Browsers and many HTTP clients refuse a login in a URL.
            _ if protocol.scheme.starts_with("http") => "",
            (Some(_), Some(_)) => "${.credentials.username}:${.credentials.password}@",
            // Every client of Redis 6 and later takes this user. Not all take an empty one.
            (None, Some(_)) if protocol.scheme == "redis" => "default:${.credentials.password}@",
            _ => "",
        };
        let has_path = self.database.is_some() && protocol.scheme != "http";
        let path = if has_path { "/${.credentials.database}" } else { "" };
        let query = if has_path && self.is_admin && protocol.scheme == "mongodb" { "?authSource=admin" } else { "" };
        let uri = format!("{}://{login}${{.credentials.host}}:${{.credentials.port}}{path}{query}", protocol.scheme);
        let all = [
            ("host", Some("${.objects.service.metadata.name}.${.instance.namespace}.svc".to_owned())),
            ("port", Some(self.port)),
            ("username", self.user),
            ("password", self.password),
            ("database", self.database),
            ("uri", Some(uri).filter(|_| !protocol.scheme.is_empty())),
        ];
        document.credentials = all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    }
}

/// The expression for a Secret's key, if it needs no escapes.
fn read(place: &Place, document: &mut Document) -> Option<String> {
    let key = place.path.strip_prefix("data.")?;
    key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)).then(|| {
        document.add_object("secret", "v1", "Secret", &place.name);
        format!("${{.objects.secret.data.{key}}}")
    })
}

fn port(endpoint: &Endpoint) -> String {
    let name = text(&endpoint.port["name"]);
    let which = if format_names::is_dns_label(name) { format!("?(@.name==\"{name}\")") } else { "0".to_owned() };
    // A headless Service maps no ports.
    let field = if endpoint.is_headless() && endpoint.port["targetPort"].is_number() { "targetPort" } else { "port" };
    format!("${{.objects.service.spec.ports[{which}].{field}}}")
}

pub(super) fn bind(
    last: &Rendering,
    login: Option<&Login>,
    random: &[Place],
    document: &mut Document,
) -> Result<(), String> {
    let endpoints = Endpoint::all(last);
    let Some(endpoint) = endpoints.first() else {
        document.doubts.push("The chart makes no Service for clients, so there are no credentials to bind.".to_owned());
        return Ok(());
    };
    document.add_object("service", "v1", "Service", endpoint.service.name());
    let rivals: Vec<_> = endpoints.iter().filter(|it| it.is_rival_of(endpoint)).map(|it| it.service.label()).collect();
    if !rivals.is_empty() {
        document.doubts.push(format!("Bindings get {}. There is also {}.", endpoint.service.label(), listed(rivals)));
    }
    if endpoint.protocol.scheme.is_empty() && !endpoint.protocol.is_store {
        document.doubts.push(format!("What port {} speaks is not known, so there is no `uri`.", endpoint.port["port"]));
    }

    if last.texts.keys().any(|place| last.is_in_secret(place) && place.path == "data.tls.crt") {
        document
            .doubts
            .push("The chart makes a certificate. If the port speaks TLS, the credentials must say so.".to_owned());
    }

    let mut credentials = Credentials { port: port(endpoint), ..Credentials::default() };
    if let Some(login) = login {
        let marker = login.password.marker();
        if !last.holds(marker) {
            return Err(format!(
                "no draft: with the drafted values, the chart ignores {}",
                login.password.path.join(".")
            ));
        }
        let open = last.places(marker).filter(|place| place.kind != "Secret");
        let open: Vec<_> =
            open.map(|place| format!("{} {}", place.kind, place.name.replace(RELEASE, "NAME"))).collect();
        if !open.is_empty() {
            document.doubts.push(format!("The chart shows the password to whoever may read {}.", listed(open)));
        }
        let is_whole =
            |place: &&Place| last.is_in_secret(place) && last.texts.get(place).is_some_and(|it| it == marker);
        let kept = login.places.iter().filter(is_whole).find_map(|place| read(place, document));
        credentials.password = Some(kept.unwrap_or_else(|| login.password.expression().to_owned()));
        (credentials.user, credentials.database) = (login.user.clone(), login.database.clone());
        credentials.is_admin = login.is_admin;
        if login.is_admin {
            document.doubts.push("Bindings get the administrator's login. No value was found for another.".to_owned());
        }
    } else if let Some(password) = drawn_password(last, random).and_then(|place| read(place, document)) {
        credentials.password = Some(password);
        credentials.user = Some(endpoint.protocol.admin.to_owned()).filter(|user| !user.is_empty());
        document.doubts.push("The password is one that the chart draws. Check whose it is.".to_owned());
    } else {
        let doubt = "No value was found for a password, so bindings get none. Check who can connect without one.";
        document.doubts.push(doubt.to_owned());
    }
    credentials.write(endpoint.protocol, document);
    Ok(())
}

fn drawn_password<'a>(last: &Rendering, random: &'a [Place]) -> Option<&'a Place> {
    let is_password = |place: &&Place| words(&place.path).last().is_some_and(|word| word == "password");
    random.iter().filter(|place| last.is_in_secret(place)).filter(is_password).min_by_key(|place| place.path.len())
}
