//! The options of an execution provider, which here only choose the device.

use opweave_kernels::{Result, Tier, bail, error};
use parking_lot::Mutex;

use super::keys;
use crate::gpu::{AdapterKind, Device};

const OWN_KEYS: [&str; 3] = ["adapter", "require_hardware", "tier"];

/// The device that a provider's options ask for. The default is the [shared one](Device::shared).
///
/// | Key | Value |
/// |---|---|
/// | `adapter` | As for [`DeviceBuilder::adapter`](crate::DeviceBuilder::adapter) |
/// | `tier` | The highest [`Tier`] |
/// | `device_id`, `deviceId` | Without `adapter`: the number of a GPU, where 0 is the default one |
/// | `require_hardware` | `1` or `true` refuses a software driver |
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProviderOptions {
    adapter: Option<String>,
    tier: Option<Tier>,
    device_id: usize,
    requires_hardware: bool,
}

impl ProviderOptions {
    /// Fails for an option that would change results and cannot be honoured, for a bad value, and
    /// for a key that is one letter away from one of opweave's own.
    pub fn parse(
        options: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self> {
        options.into_iter().try_fold(Self::default(), |parsed, (key, value)| {
            parsed.with(key.as_ref(), value.as_ref())
        })
    }

    fn with(mut self, key: &str, value: &str) -> Result<Self> {
        let bad = |cause: String| error!(InvalidInput, "provider option {key:?}: {cause}");
        match key {
            "adapter" => self.adapter = Some(value.into()),
            "tier" => self.tier = Some(value.parse().map_err(|cause| bad(format!("{cause}")))?),
            "device_id" | "deviceId" => {
                self.device_id = keys::count(value).map_err(|cause| bad(cause.to_string()))?;
            }
            "require_hardware" => {
                self.requires_hardware = match &*value.to_lowercase() {
                    "0" | "false" => false,
                    "1" | "true" => true,
                    _ => return Err(bad(format!("expected true or false, got {value:?}"))),
                };
            }
            _ if keys::is_ours(key) => {
                bail!(InvalidInput, "{key:?} is no provider option; give it as a config entry")
            }
            _ => {
                let is_near = |own: &_| strsim::damerau_levenshtein(own, &key.to_lowercase()) < 2;
                if let Some(own) = OWN_KEYS.into_iter().find(|own| is_near(own)) {
                    bail!(InvalidInput, "unknown provider option {key:?}; did you mean {own:?}?");
                }
                let entry = format!("ep.webgpuexecutionprovider.{key}");
                keys::effect("provider option", &entry, value)?;
            }
        }
        Ok(self)
    }

    /// The device. Equal options share one, which is opened again after it has been lost.
    pub fn open(&self) -> Result<Device> {
        // The requirement makes no other device, so that tensors pass between the sessions.
        let device = Self { requires_hardware: false, ..self.clone() }.device()?;
        if self.requires_hardware {
            device.adapter().ensure_hardware()?;
        }
        Ok(device)
    }

    fn device(&self) -> Result<Device> {
        static OPEN: Mutex<Vec<(ProviderOptions, Device)>> = Mutex::new(Vec::new());

        if *self == Self::default() {
            return Device::shared();
        }
        let mut open = OPEN.lock();
        open.retain(|(_, device)| device.gpu().probe().is_ok());
        if let Some((_, device)) = open.iter().find(|(options, _)| options == self) {
            return Ok(device.clone());
        }
        let mut builder = Device::builder();
        match (&self.adapter, self.device_id) {
            (Some(adapter), _) => builder = builder.adapter(adapter),
            (None, 0) => {}
            (None, number) => builder = builder.adapter(position_of_gpu(number)?.to_string()),
        }
        if let Some(tier) = self.tier {
            builder = builder.tier(tier);
        }
        let device = builder.open()?;
        open.push((self.clone(), device.clone()));
        Ok(device)
    }
}

/// A software driver is no GPU, and one that two backends reach counts once.
fn position_of_gpu(number: usize) -> Result<usize> {
    let adapters = Device::adapters();
    let is_gpu = |&position: &usize| {
        let (adapter, best) = (&adapters[position], &adapters[0]);
        adapter.kind() != AdapterKind::Software && adapter.backend() == best.backend()
    };
    let gpus: Vec<_> = (0..adapters.len()).filter(is_gpu).collect();
    gpus.get(number).copied().ok_or_else(|| {
        let (count, plural) = (gpus.len(), if gpus.len() == 1 { "" } else { "s" });
        error!(NoAdapter, "device_id is {number}, but this machine has {count} GPU{plural}")
    })
}
