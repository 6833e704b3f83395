//! A shop that fails on cue.

use broker_core::{Values, async_trait};

use super::{Entry, Error, Item, Name, Order, OrderState, Service, Shop, Ticket};

// mockall cannot take an optional reference in an async method, so the trait hands its arguments on as values.
mockall::mock! {
    pub(crate) Shop {
        pub(crate) fn on_services(&self, name: Option<String>) -> Result<Vec<Service>, Error>;
        pub(crate) fn on_instances(&self) -> Result<Vec<Item>, Error>;
        pub(crate) fn on_bindings(&self) -> Result<Vec<Item>, Error>;
        pub(crate) fn on_find(&self, name: &Name) -> Result<Option<Item>, Error>;
        pub(crate) fn on_place(&self, name: &Name) -> Result<Ticket, Error>;
        pub(crate) fn on_check_deletion(&self, name: &Name) -> Result<(), Error>;
        pub(crate) fn on_state(&self) -> Result<OrderState, Error>;
    }
}

#[async_trait]
impl Shop for MockShop {
    async fn services(&self, name: Option<&str>) -> Result<Vec<Service>, Error> {
        self.on_services(name.map(str::to_owned))
    }

    async fn refresh(&self) -> Result<(), Error> {
        Ok(())
    }

    async fn instances(&self, _: bool) -> Result<Vec<Item>, Error> {
        self.on_instances()
    }

    async fn bindings(&self, _: Option<&str>, _: bool) -> Result<Vec<Item>, Error> {
        self.on_bindings()
    }

    async fn find(&self, name: &Name) -> Result<Option<Item>, Error> {
        self.on_find(name)
    }

    async fn place(&self, item: &Item, _: Order<'_>) -> Result<Ticket, Error> {
        self.on_place(&item.name)
    }

    async fn check_deletion(&self, item: &Item, _: Option<super::Abandon<'_>>) -> Result<(), Error> {
        self.on_check_deletion(&item.name)
    }

    async fn state(&self, _: &Ticket) -> Result<OrderState, Error> {
        self.on_state()
    }

    async fn credentials(&self, _: &Item) -> Result<Values, Error> {
        Ok(Values::default())
    }

    async fn history(&self, _: &Item) -> Result<Vec<Entry>, Error> {
        Ok(Vec::new())
    }

    async fn log(&self, _: &Item) -> Result<String, Error> {
        Ok(String::new())
    }
}

pub(crate) fn item(instance: &str, binding: Option<&str>) -> Item {
    Item { name: Name::new(instance, binding), ..Item::default() }
}
