//! Reads the facts of one image from its repository.

use std::io::{self, BufRead, BufReader, Read};

use davit_document::{Node, Text, text};
use davit_object::image::ImageFacts;
use flate2::bufread::MultiGzDecoder;
use ruzstd::decoding::StreamingDecoder;

use crate::accounts::Accounts;
use crate::registry::Repository;
use crate::wanted::Names;
use crate::{Error, cache, facts};

/// How much of a layer is searched, once it is unpacked.
const LAYER_BYTES: u64 = 32 << 30;

/// Which image of an index is meant.
pub(crate) struct Platform {
    /// As `linux/arm64` or `linux/arm/v7`.
    pub(crate) name: Text,
    /// If not, any image for Linux does where the index lacks it.
    pub(crate) is_certain: bool,
}

/// `linux/arm64/v8` is `linux/arm64`, and `linux/arm/v7` is one kind of `linux/arm`.
pub(crate) fn fits(found: &str, wanted: &str) -> bool {
    let wanted = wanted.replace("x86_64", "amd64").replace("aarch64", "arm64");
    found.split('/').zip(wanted.split('/')).all(|(found, wanted)| found == wanted)
}

fn platform_of(fields: &Node) -> Text {
    Vec::from_iter(["os", "architecture", "variant"].into_iter().filter_map(|key| fields.get(key).as_str()))
        .join("/")
        .into()
}

fn parse(bytes: &[u8]) -> Result<Node, Error> {
    serde_json::from_slice(bytes).map_err(|_| Error::Reply("is not JSON"))
}

/// The entry of an index for the platform.
pub(crate) fn choose<'n>(index: &'n Node, platform: &Platform) -> Option<&'n Node> {
    let find = |wanted: &str| index.items().iter().find(|entry| fits(&platform_of(entry.get("platform")), wanted));
    find(&platform.name).or_else(|| find("linux").filter(|_| !platform.is_certain))
}

/// The manifest for the platform, the image's configuration, and the platform that its index lists it under.
fn open(repository: &Repository, digest: &str, platform: &Platform) -> Result<(Node, Node, Option<Text>), Error> {
    let mut manifest = parse(&repository.manifest(digest)?)?;
    let mut listed_as = None;
    if let Some(index) = manifest.get("manifests").present() {
        let chosen = choose(index, platform).ok_or_else(|| Error::Platform(platform.name.to_string()))?;
        listed_as = Some(platform_of(chosen.get("platform")));
        manifest = parse(&repository.manifest(chosen.get("digest").text())?)?;
    }
    let config_digest =
        manifest.dig(&["config", "digest"]).as_str().ok_or(Error::Reply("describes no container image"))?;
    let config = parse(&repository.config(config_digest)?)?;
    Ok((manifest, config, listed_as))
}

/// The part of its configuration with `Entrypoint`, `Cmd` and so on.
pub(crate) fn config(repository: &Repository, digest: &str, platform: &Platform) -> Result<Node, Error> {
    Ok(open(repository, digest, platform)?.1.get("config").clone())
}

pub(crate) fn inspect(
    repository: &Repository,
    digest: &str,
    platform: &Platform,
    names: &Names,
) -> Result<ImageFacts, Error> {
    let (manifest, config, listed_as) = open(repository, digest, platform)?;
    let mut facts = ImageFacts {
        digest: Some(digest.into()),
        platform: listed_as.unwrap_or_else(|| platform_of(&config)),
        ..facts::of_config(config.get("config"))
    };
    if !names.are_known(&facts) {
        accounts(repository, &manifest)?.answer(names, &mut facts);
    }
    Ok(facts)
}

fn accounts(repository: &Repository, manifest: &Node) -> Result<Accounts, Error> {
    let config_digest = manifest.dig(&["config", "digest"]).text();
    // The manifest names the layers that are really checked.
    let key = text!("{config_digest}-{}", cache::digest_of(manifest.get("layers").to_json().as_bytes()));
    if let Some(files) = cache::read(&key).and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
        return Ok(Accounts { files });
    }
    let mut accounts = Accounts::default();
    for layer in manifest.get("layers").items().iter().rev() {
        if accounts.is_complete() {
            break;
        }
        let size = layer.get("size").as_int().unwrap_or_default().unsigned_abs();
        let mut packed = BufReader::with_capacity(1 << 16, repository.layer(layer.get("digest").text(), size)?);
        let archive: Box<dyn Read> = match packed.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(&mut packed)),
            [0x28, 0xb5, ..] => {
                Box::new(StreamingDecoder::new(&mut packed).map_err(|_| Error::Reply("has a damaged layer"))?)
            }
            _ => Box::new(&mut packed),
        };
        accounts.read_layer(archive.take(LAYER_BYTES), "etc/")?;
        io::copy(&mut packed, &mut io::sink())?;
    }
    serde_json::to_vec(&accounts.files).ok().and_then(|bytes| cache::write(&key, &bytes));
    Ok(accounts)
}
