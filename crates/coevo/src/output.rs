//! Writing results: a folder for each protein, in which no file is ever seen half-written.

mod atomic;
mod files;
mod folder;
mod names;
mod report;
pub mod summary;
mod tables;
mod views;

pub use atomic::{AtomicFile, write_atomically};
pub use folder::Folder;
pub use names::{Folders, folder_name, visible_entries};
pub use report::write_index;
pub use summary::Provenance;

/// The names of the files in a protein's folder.
pub mod file {
    /// Ranked pairs with their scores and probabilities.
    pub const COUPLINGS_TSV: &str = "couplings.tsv";
    /// Those of them that join two chains of a paired alignment.
    pub const INTERCHAIN_TSV: &str = "couplings_interchain.tsv";
    /// The L×L coupling scores.
    pub const COUPLINGS: &str = "couplings.npy";
    /// Contacts in CASP's format.
    pub const CONTACTS_RR: &str = "contacts.rr";
    /// The L×L probabilities of contact.
    pub const CONTACTS: &str = "contacts.npy";
    /// The L×L×37 distance distributions.
    pub const DISTOGRAM: &str = "distogram.npz";
    /// The L×L expected distances.
    pub const DISTANCES: &str = "distances.npy";
    /// The L×L scores of the contact network's edge selector.
    pub const EDGES: &str = "edges.npy";
    /// The L×L probabilities of contact between two copies of the chain.
    pub const HOMODIMER: &str = "homodimer.npy";
    /// One row for each residue.
    pub const SITES: &str = "sites.tsv";
    /// The L×L weights of the site network's global attention.
    pub const ATTENTION: &str = "attention.npy";
    /// The homologues that a search found.
    pub const ALIGNMENT: &str = "alignment.a3m";
    /// The L×width embedding.
    pub const EMBEDDING: &str = "embedding.npy";
    /// Inputs, versions, settings and diagnostics.
    pub const SUMMARY: &str = "summary.json";
    /// The picture of it all.
    pub const REPORT: &str = "report.html";
    /// The report's figure, in pixels.
    pub const FIGURE_PNG: &str = "figure.png";
    /// The same, in shapes.
    pub const FIGURE_SVG: &str = "figure.svg";
    /// The script for PyMOL.
    pub const PYMOL: &str = "view.pml";
    /// Site probabilities, as attributes for ChimeraX.
    pub const ATTRIBUTES: &str = "sites.defattr";
    /// The user's structure with site probabilities as B-factors, in PDB format or in mmCIF.
    pub const STRUCTURES: [&str; 2] = ["structure.pdb", "structure.cif"];
    /// The list of proteins, beside their folders.
    pub const INDEX: &str = "index.html";
}
