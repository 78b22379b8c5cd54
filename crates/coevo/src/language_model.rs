//! Finding ESM-2's files, on huggingface.co or in a folder, and loading them.

mod download;

use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use coevo_models::esm::{Esm, Published};
use coevo_nn::Backend;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError};

use self::download::{PIECE, Pin};
use crate::cache::{self, Read};

/// A published size of ESM-2, at the revision that coevo was checked against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release {
    size: &'static str,
    repository: &'static str,
    revision: &'static str,
    weights: Pin,
}

const RELEASES: [Release; 4] = [
    Release {
        size: "650m",
        repository: "esm2_t33_650M_UR50D",
        revision: "08e4846e537177426273712802403f7ba8261b6c",
        weights: Pin {
            bytes: 2_609_506_392,
            sha256: "a08adabb949fa67ad3c14b509d04fd60368b35007b0095e3358f81200c4f4db0",
        },
    },
    Release {
        size: "150m",
        repository: "esm2_t30_150M_UR50D",
        revision: "a695f6045e2e32885fa60af20c13cb35398ce30c",
        weights: Pin {
            bytes: 595_257_706,
            sha256: "c3f1da8aea53bddd32c246c86168c23b9fd72341fb9db9a94436f855f5053566",
        },
    },
    Release {
        size: "35m",
        repository: "esm2_t12_35M_UR50D",
        revision: "6fbf070e65b0b7291e7bbcd451118c216cff79d8",
        weights: Pin {
            bytes: 136_008_798,
            sha256: "e35647818e0e064351d4531ed480d225a002567b4b2b93ad3a9246d753150fc0",
        },
    },
    Release {
        size: "8m",
        repository: "esm2_t6_8M_UR50D",
        revision: "c731040fcd8d73dceaa04b0a8e6329b345b0f5df",
        weights: Pin {
            bytes: 31_384_292,
            sha256: "24c5fa474c48f3b754b86efe752d5f189d2bcd88190fa2270fc92b2ef3034189",
        },
    },
];

/// Where a language model comes from. It is parsed from a size, such as `35m`, or a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LanguageModel {
    /// huggingface.co, through the cache that Python's `huggingface_hub` also uses.
    Hub(Release),
    /// A folder with `config.json` and one or more `.safetensors` files.
    Folder(PathBuf),
}

impl Default for LanguageModel {
    fn default() -> Self {
        Self::Hub(RELEASES[0])
    }
}

impl FromStr for LanguageModel {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(release) =
            RELEASES.iter().find(|release| release.size.eq_ignore_ascii_case(text))
        {
            return Ok(Self::Hub(*release));
        }
        let sizes = RELEASES.map(|release| release.size).join(", ");
        ensure!(Path::new(text).is_dir(), "expected one of {sizes}, or a folder");
        Ok(Self::Folder(text.into()))
    }
}

impl fmt::Display for LanguageModel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Hub(release) => f.write_str(release.size),
            Self::Folder(path) => path.display().fmt(f),
        }
    }
}

/// A slow step of loading.
#[derive(Debug)]
pub enum Loading {
    /// So many of a file's bytes have arrived.
    Download {
        /// The bytes so far.
        done: u64,
        /// All of them.
        total: u64,
    },
    /// The weights are being laid out for this processor, which is done once.
    Packing,
    /// They cannot be kept, for this reason, so every run will pack them.
    NotCached(String),
}

/// Is told about the slow steps of loading.
pub type Observer = Arc<dyn Fn(Loading) + Send + Sync>;

/// Tells an observer how far a download is, while one piece of it arrives.
struct Piece {
    observer: Observer,
    start: u64,
    total: u64,
}

impl ProgressHandler for Piece {
    fn on_progress(&self, event: &ProgressEvent) {
        if let ProgressEvent::Download(DownloadEvent::Progress { files }) = event {
            let done = self.start + files.iter().map(|file| file.bytes_completed).sum::<u64>();
            (self.observer)(Loading::Download { done: done.min(self.total), total: self.total });
        }
    }
}

impl Release {
    /// The folder in the cache that holds the release, after any download.
    fn fetch(self, offline: bool, observer: &Observer) -> Result<PathBuf> {
        const WEIGHTS: &str = "model.safetensors";
        let repository = HFClientSync::new()?.model("facebook", self.repository);
        let absent =
            || anyhow!("it is not in the cache; run `coevo download --model {}` first", self.size);
        let config = repository.download_file().filename("config.json").revision(self.revision);
        let mut folder = match config.local_files_only(offline).send() {
            Err(HFError::LocalEntryNotFound { .. }) => return Err(absent()),
            config => config?,
        };
        folder.pop();
        if !folder.join(WEIGHTS).exists() {
            ensure!(!offline, absent());
            self.weights.download(&folder.join(WEIGHTS), PIECE, |range| {
                let (start, total) = (range.start, self.weights.bytes);
                let request = repository.download_file_to_bytes().filename(WEIGHTS);
                let request = request.progress(Piece { observer: observer.clone(), start, total });
                Ok(request.revision(self.revision).range(range).send()?)
            })?;
        }
        Ok(folder)
    }
}

/// The safetensors files in a folder, by name.
fn shards(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "safetensors"));
    ensure!(
        !paths.is_empty(),
        "it holds no .safetensors file; `save_pretrained` in transformers writes them"
    );
    paths.sort();
    Ok(paths)
}

impl LanguageModel {
    /// A name that changes whenever the weights may have, and is found without reading them.
    pub fn version(&self) -> Result<String> {
        let folder = match self {
            Self::Hub(release) => {
                return Ok(format!("{}-{}", release.repository, &release.revision[..12]));
            }
            Self::Folder(folder) => folder,
        };
        let stamp = |path: PathBuf| {
            let file = fs::metadata(&path).with_context(|| path.display().to_string())?;
            Ok((path.canonicalize()?, file.len(), file.modified()?))
        };
        let files = shards(folder)
            .with_context(|| self.to_string())?
            .into_iter()
            .chain([folder.join("config.json")]);
        let stamps = files.map(stamp).collect::<Result<Vec<_>>>()?;
        Ok(format!("folder-{}", coevo_models::digest(format!("{stamps:?}").as_bytes())))
    }

    /// Loads the model. The first time, it is downloaded unless `offline`, and packed for `backend`.
    pub fn load<B: Backend>(
        &self,
        backend: &B,
        offline: bool,
        observer: &Observer,
    ) -> Result<Esm<B>> {
        let packed = cache::folder().join(format!(
            "packed/{}-{}.bin",
            self.version()?,
            backend.frozen_layout()
        ));
        let folder = match self {
            Self::Hub(release) => release.fetch(offline, observer).with_context(|| {
                format!("cannot get facebook/{} from huggingface.co", release.repository)
            })?,
            Self::Folder(folder) => folder.clone(),
        };
        load(backend, &folder, &packed, observer).with_context(|| folder.display().to_string())
    }
}

fn load<B: Backend>(
    backend: &B,
    folder: &Path,
    packed: &Path,
    observer: &Observer,
) -> Result<Esm<B>> {
    let config = fs::read(folder.join("config.json")).context("config.json")?;
    let shards = shards(folder)?
        .iter()
        .map(|path| cache::map(path, Read::Parts))
        .collect::<Result<Vec<_>, _>>()?;
    let published =
        Published::new(&config, &shards.iter().map(|shard| &shard[..]).collect::<Vec<_>>())?;

    let size = published.packed_size(backend);
    let kept = cache::ensure_file(packed, size, |out| {
        observer(Loading::Packing);
        published.pack(backend, out)
    });
    let bytes = match kept.and_then(|()| Ok(cache::map(packed, Read::Whole)?)) {
        Err(coevo_models::Error::Io(error)) => {
            observer(Loading::NotCached(format!("{}: {error}", packed.display())));
            let mut memory = memmap2::MmapMut::map_anon(size)?;
            published.pack(backend, &mut &mut memory[..])?;
            bytes::Bytes::from_owner(memory)
        }
        mapped => mapped?,
    };
    Ok(Esm::new(backend, &published, bytes)?)
}
