//! The whole site network.

use coevo_nn::{Backend, Graph, Layout, Tensor, Var};
use ndarray::Array2;

use super::member::{Member, Uploaded};
use super::structure::StructureHead;
use super::{Config, Fitted, Inputs, Layers, Partner};
use crate::Network;
use crate::esm::Identity;

/// One or more CoGANPPIS networks, and the head that gives them secondary structure and
/// accessibility.
pub struct SiteNetwork {
    pub(super) config: Config,
    pub(super) structure: StructureHead,
    members: Vec<Member>,
}

/// The result of a forward pass, from each member.
pub struct Outputs<B: Backend> {
    /// For each residue, the logit of being a site, for each [`Partner`].
    pub logits: Vec<Var<B>>,
    /// The L×L weights of the global attention.
    pub attention: Vec<Var<B>>,
}

/// The mean of what the `members` found.
pub fn consensus<B: Backend>(backend: &B, members: Vec<Var<B>>) -> B::Tensor {
    let ((rows, columns), share) = (members[0].value().shape(), 1.0 / members.len() as f32);
    let add = |sum, member: Var<B>| backend.combine(1.0, sum, share, member.value());
    members.into_iter().fold(backend.zeros(rows, columns), add)
}

impl Network for SiteNetwork {
    const NAME: &'static str = "sites";
    const SHIPPED: &'static [(usize, &'static [u8])] = &[
        (12, include_bytes!("../../weights/sites-35m.safetensors")),
        (33, include_bytes!("../../weights/sites-650m.safetensors")),
    ];
    type Config = Config;
    type Fitted = Fitted;

    fn fault(config: &Config) -> Option<&'static str> {
        config.fault()
    }

    fn new(config: &Config, language_model: &Identity, layout: &mut Layout) -> Self {
        let structure = StructureHead::new(layout, language_model.width, config.structure_width);
        let embedding = config.embedding_width(language_model.width);
        let members = (0..config.members).map(|at| {
            let prefix = if at == 0 { String::new() } else { format!("member{at}.") };
            Member::new(layout, &prefix, config, embedding)
        });
        Self { config: config.clone(), structure, members: members.collect() }
    }
}

impl SiteNetwork {
    /// The forward pass. In training, only these `layers` take gradients.
    pub fn forward<B: Backend>(
        &self,
        graph: &Graph<B>,
        inputs: &Inputs<B>,
        layers: Layers,
    ) -> Outputs<B> {
        let (inputs, frozen) = (Uploaded::new(graph, inputs), graph.frozen());
        let extraction = if layers == Layers::All { graph } else { &frozen };
        let pass = |member: &Member| {
            let (parts, attention) = member.extract(extraction, &self.config, &inputs);
            (member.decide(graph, &self.config, parts), attention)
        };
        let (logits, attention) = self.members.iter().map(pass).unzip();
        Outputs { logits, attention }
    }

    /// Eq. 16, summed over the residues and times `scale`, for `sites` with one kind of partner.
    /// It is the mean of the members' own losses, so that none learns to lean on another.
    pub fn loss<B: Backend>(
        &self,
        graph: &Graph<B>,
        logits: &[Var<B>],
        sites: &[bool],
        partner: Partner,
        scale: f32,
    ) -> Var<B> {
        let [yes, no] =
            [(true, self.config.site_weight), (false, 1.0)].map(|(of_sites, weight)| {
                let weight = weight * scale / logits.len() as f32;
                let counts = |(at, output): (usize, usize)| {
                    output == partner as usize && sites[at] == of_sites
                };
                Array2::from_shape_fn(logits[0].value().shape(), |cell| {
                    weight * f32::from(counts(cell))
                })
            });
        let losses = logits.iter().map(|logits| graph.logistic_loss(logits, yes.view(), no.view()));
        losses.reduce(|sum, loss| graph.add(sum, &loss)).expect("there is a member")
    }
}
