//! The webhooks for any request, for the target in `fuzz/`.

use davit_cluster::Writer;
use serde_json::Value;

use crate::proof::Key;
use crate::webhook::{self, Hook};
use crate::{Operator, Settings};

/// Each answer's patch must apply, and leave an object for which a second call has none.
pub fn admission(text: &str) {
    let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_time().build() else { return };
    runtime.block_on(async {
        // A cluster in which nothing exists.
        let api = Writer::new(kube::Client::new(axum::Router::new(), "default"), crate::NAME);
        let operator =
            Operator::new(api, Key::new(b"key").into(), Settings { has_secrets: true, ..Settings::default() });
        for hook in Hook::ALL {
            let Some(patch) = patch(&operator, hook, text).await else { continue };
            let mut review: Value = serde_json::from_str(text).unwrap_or_default();
            assert_eq!(
                json_patch::patch(&mut review["request"]["object"], &patch).map_err(|error| error.to_string()),
                Ok(())
            );
            assert_eq!(self::patch(&operator, hook, &review.to_string()).await, None);
        }
    });
}

async fn patch(operator: &Operator, hook: Hook, request: &str) -> Option<json_patch::Patch> {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let answer: Value =
        serde_json::from_str(&webhook::answer(operator, hook, request.as_bytes()).await.ok()?.0).ok()?;
    serde_json::from_slice(&BASE64_STANDARD.decode(answer["response"]["patch"].as_str()?).ok()?).ok()
}
