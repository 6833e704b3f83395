//! Which broker to call, and as whom.

use std::path::{Path, PathBuf};

use client_osb::{Client, Endpoint, Login};
use client_tls::Trust;
use percent_encoding::percent_decode_str;
use serde_json::json;
use url::Url;

use super::{Place, parameters::read_text, prompts};
use crate::{
    BrokerShop,
    shop::{Error, Kind},
};

fn from_file_or_variable(file: Option<&Path>, variable: &str) -> Result<Option<String>, Error> {
    Ok(file.map(read_text).transpose()?.or(std::env::var(variable).ok().filter(|value| !value.is_empty())))
}

fn login(place: &Place, url: &Url) -> Result<Login, Error> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let Some(username) = Some(decoded(url.username())).filter(|name| !name.is_empty()).or(place.username.clone())
    else {
        let token = from_file_or_variable(place.token_file.as_deref(), "CHANDLER_TOKEN")?;
        return Ok(token.map_or(Login::Anonymous, Login::Bearer));
    };
    let password = match url
        .password()
        .map(decoded)
        .or(from_file_or_variable(place.password_file.as_deref(), "CHANDLER_PASSWORD")?)
    {
        Some(password) => password,
        None if prompts::is_possible() => prompts::password(&format!("Password of {username}"))?,
        None => return Err(Kind::Invalid.because("give the password in $CHANDLER_PASSWORD or --password-file")),
    };
    Ok(Login::Basic { username, password })
}

fn trust(place: &Place) -> Result<Trust, Error> {
    match &place.ca_file {
        _ if place.insecure_skip_tls_verify => Ok(Trust::anyone()),
        None => Ok(Trust::system()),
        Some(file) => Trust::nobody()
            .and_pem(read_text(file)?.as_bytes())
            .map_err(|error| Kind::Invalid.because(format!("{}: {error}", file.display()))),
    }
}

/// The client, and the broker's URL without credentials.
fn connect(place: &Place, address: &str) -> Result<(Client, Url), Error> {
    let url = Url::parse(address).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let mut url =
        url.ok_or_else(|| Kind::Invalid.because("--broker takes a URL such as https://broker.example, or `local`"))?;
    let login = login(place, &url)?;
    let trust = trust(place)?;
    url.set_username("").and(url.set_password(None)).ok();
    let mut client = Client::new(Endpoint { login, trust, ..Endpoint::new(url.clone()) })?;
    if let Some(username) = &place.user {
        client = client.on_behalf_of("kubernetes", &json!({"username": username, "groups": place.groups}));
    }
    Ok((client, url))
}

fn orders_folder() -> Result<PathBuf, Error> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let state = state.ok_or_else(|| Kind::Invalid.because("there is no home folder; set XDG_STATE_HOME"))?;
    Ok(state.join("chandler/orders"))
}

impl Place {
    /// Returns `None` if no broker is named. Nothing is called yet.
    pub fn open_broker(&self) -> Result<Option<BrokerShop>, Error> {
        let Some(address) = self.broker.as_deref().filter(|address| !address.is_empty()) else { return Ok(None) };
        let (client, url) = connect(self, address)?;
        Ok(Some(BrokerShop::new(client, &url, self.namespace.clone(), &orders_folder()?)))
    }
}
