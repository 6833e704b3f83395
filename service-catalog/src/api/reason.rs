//! The reasons of conditions, events and refusals. Users match on them, so none may be renamed.

macro_rules! reasons {
    ($($name:ident,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Reason {
            $($name,)*
        }

        impl Reason {
            /// As it is stored.
            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }

            pub(super) fn named(name: &str) -> Option<Self> {
                [$(Self::$name,)*].into_iter().find(|reason| reason.name() == name)
            }
        }
    };
}

reasons! {
    AbandonRequested,
    Abandoned,
    AdoptionRefused,
    BindCallFailed,
    BrokerRemark,
    Binding,
    BindingRequestInFlight,
    BrokerInUse,
    ClusterServiceBrokerReturnedFailure,
    CredentialsExpired,
    CredentialsMayBeStale,
    CredentialsRenewed,
    CredentialsRotated,
    DeletedClusterServiceBrokerSuccessfully,
    DeletedSuccessfully,
    DeletionProtected,
    DeprovisionBlockedByExistingCredentials,
    DeprovisionCallFailed,
    DeprovisionRequestInFlight,
    DeprovisionedSuccessfully,
    Deprovisioning,
    DuplicateExternalID,
    ErrorAsyncOperationInProgress,
    ErrorCallingProvision,
    ErrorCallingUpdateInstance,
    ErrorFetchingCatalog,
    ErrorFindingNamespaceForInstance,
    ErrorGettingAuthCredentials,
    ErrorInjectingBindResult,
    ErrorInstanceNotReady,
    ErrorInstanceRefsUnresolved,
    ErrorKeepingCredentials,
    ErrorNonbindableServiceClass,
    ErrorPollingLastOperation,
    ErrorReconciliationRetryTimeout,
    ErrorSyncingCatalog,
    ErrorWithParameters,
    FetchedCatalog,
    FetchingBindingFailed,
    Forbidden,
    InjectedBindResult,
    InstanceUpdatedSuccessfully,
    Invalid,
    InvalidExternalID,
    InvalidRotationSchedule,
    MovedToVersion,
    NameMatchesNothing,
    NamesMatch,
    NamespaceNotSelected,
    NoCredentials,
    OrphanMitigationFailed,
    OrphanMitigationSuccessful,
    ParametersMayRemain,
    PlanNotUpdatable,
    ProvisionCallFailed,
    ProvisionRequestInFlight,
    ProvisionedSuccessfully,
    Provisioning,
    ReferencesDeletedServiceClass,
    ReferencesDeletedServicePlan,
    ReferencesNonexistentBroker,
    ReferencesNonexistentInstance,
    ReferencesNonexistentServiceClass,
    ReferencesNonexistentServicePlan,
    RefusedByAccessPolicy,
    RotationRefused,
    SecretWritten,
    ServiceBindingNeedsOrphanMitigation,
    ServiceBindingReturnedFailure,
    StartingInstanceOrphanMitigation,
    UnbindCallFailed,
    Unbinding,
    UnbindingRequestInFlight,
    UnboundSuccessfully,
    UpdateInstanceCallFailed,
    UpdateInstanceRequestInFlight,
    UpdateRanNothing,
    UpdatingInstance,
    UpgradeAvailable,
    UpgradeCallFailed,
    UpgradeNotOffered,
}

impl PartialEq<Reason> for String {
    fn eq(&self, reason: &Reason) -> bool {
        self == reason.name()
    }
}
