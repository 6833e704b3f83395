//! The dashboard URLs that are handed out, some of them before the dashboard exists.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Broker;
use crate::{
    Caller, Fault, Redactor, is_secret_name,
    record::{Instance, keys},
};

impl Instance {
    /// Its dashboard's URL without its passwords, since platforms show that to people who may not see those.
    pub(super) fn shown_dashboard(&self) -> Option<String> {
        let (url, mut redactor) = (self.dashboard_url.as_ref()?, Redactor::default());
        let secret = self.credentials.iter().flat_map(|credentials| credentials.iter());
        let secret = secret.filter(|(name, _)| is_secret_name(name)).filter_map(|(_, value)| value.as_str());
        secret.for_each(|secret| redactor.add(secret));
        // With `*` every value would count, such as a path that the user chose.
        let passwords = self.setup.passwords.iter().filter(|name| *name != "*").cloned().collect();
        redactor.add_parameters(&self.setup.parameters, &passwords);
        Some(redactor.clean_url(url))
    }
}

impl Broker {
    /// The URL that will redirect to an instance's dashboard, if its service has a redirector.
    pub fn early_dashboard_url(&self, caller: &Caller, service_id: &str, instance_id: &str) -> Option<String> {
        let service = self.catalog.listed(&caller.account, service_id).ok()??;
        let id = utf8_percent_encode(instance_id, NON_ALPHANUMERIC).to_string().replace("%2D", "-");
        Some(format!("{}/?id={id}", service.dashboard_redirector.as_ref()?))
    }

    /// Where that URL leads now. Anyone may ask, so it answers only for services with a redirector.
    pub async fn redirected_dashboard(&self, instance_id: &str) -> Result<Option<String>, Fault> {
        let Some(stored) = self.records.get::<Instance>(&keys::instance(instance_id)).await? else { return Ok(None) };
        let instance = stored.value.subject;
        let service = self.records.service(&instance.setup.service).await?;
        Ok(service.dashboard_redirector.as_ref().and_then(|_| instance.shown_dashboard()))
    }
}
