//! The PTX version that inline PTX needs. A driver refuses a version newer than it knows, so a
//! module asks for no more than its text takes.

pub type Version = (u32, u32);

pub const PREDICATE: &str = "?";
pub const NUMBER: &str = "0";

/// Features newer than PTX 6.3, each as the dotted parts that its word has. A part that ends in
/// `*` stands for any that starts so.
const FEATURES: &[(Version, &[&str])] = &[
    ((6, 4), &["mma"]),
    (
        (6, 5),
        &[
            "abs.f16*",
            "set.f16*",
            "cvt.pack",
            "ldmatrix",
            "mma.m16n8k8",
            "mma.m8n8k16",
            "mma.m8n8k32",
        ],
    ),
    ((7, 0), &["tanh", "ex2.f16*", "mma.b1"]),
    (
        (7, 1),
        &[
            "cvt.f32.bf16",
            "mma.sp",
            "mma.and",
            "mbarrier.parity",
            "mbarrier.arrive*",
        ],
    ),
    ((7, 2), &["xorsign"]),
    (
        (7, 4),
        &["L1::*", "L2::*", "createpolicy", "applypriority", "discard"],
    ),
    ((7, 5), &["fence.proxy", "membar.proxy"]),
    ((7, 6), &["szext", "bmsk", "%reserved_smem*"]),
    ((7, 7), &["param.cvta", "param.isspacep"]),
    (
        (7, 8),
        &[
            "shared::*",
            "bar*.cta",
            "movmatrix",
            "stmatrix",
            "e4m3x2",
            "e5m2x2",
            "cvt.bf16.f16",
        ],
    ),
    (
        (8, 0),
        &[
            "wgmma",
            "setmaxnreg",
            "elect",
            "cp.bulk",
            "prefetch.tensormap",
            "fence.proxy.async",
            "fence.mbarrier_init",
            "mbarrier.expect_tx",
            "mbarrier.complete_tx",
            "mbarrier.shared::cluster",
            "mbarrier.acquire",
            "mbarrier.release",
            "mbarrier.cta",
            "mbarrier.cluster",
            "barrier.cluster.acquire",
            "barrier.cluster.release",
            "barrier.cluster.relaxed",
            "add.s16x2",
            "add.u16x2",
            "min.s16x2",
            "min.u16x2",
            "max.s16x2",
            "max.u16x2",
            "min.relu",
            "max.relu",
            "%current_graph_exec",
        ],
    ),
    (
        (8, 1),
        &[
            "multimem",
            "st.async",
            "red.async",
            "atom.v*",
            "red.v*",
            "oob",
            "cvt.satfinite.f16*",
            "cvt.satfinite.bf16*",
            "cvt.satfinite.tf32",
            "cvt.e4m3x2",
            "cvt.e5m2x2",
            "%aggr_smem_size",
        ],
    ),
    ((8, 2), &["mmio", "wgmma.sp", "lop3.and", "lop3.or"]),
    (
        (8, 3),
        &[
            "b128",
            "tensormap.replace",
            "tensormap.cp_fenceproxy",
            "tensormap::generic",
            "param::*",
        ],
    ),
    ((8, 4), &["mma.e4m3", "mma.e5m2", "wgmma.s8.u8", "b128.sys"]),
    ((8, 5), &["sp::ordered_metadata"]),
    (
        (8, 6),
        &[
            "cp.bulk.shared::cta.global.mbarrier::*",
            "mbarrier.relaxed",
            "sync_restrict::*",
            "fence.acquire.cluster",
            "fence.release.cluster",
        ],
    ),
    (
        (8, 7),
        &[
            "cvt.rs",
            "kind::mxf4nvf4",
            "scale_vec::*",
            "mma.f16.e4m3",
            "mma.f16.e5m2",
            "st.async.global",
            "red.async.global",
        ],
    ),
    (
        (8, 8),
        &[
            "v8", "v4.b64", "v4.u64", "v4.s64", "v4.f64", "block16", "block32",
        ],
    ),
];

/// The template has [`PREDICATE`] or [`NUMBER`] in the place of each register that it is given.
pub fn needed_by(template: &str) -> Version {
    let by_operands =
        (template.split(';')).filter_map(|statement| needed_by_operands(statement, template));
    let mut needed = by_operands.max().unwrap_or_default();
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || "%.:_".contains(c);
    for word in template.split(|c| !is_in_word(c)) {
        // The rest are operands, labels and numbers.
        if !word.contains('.') && !word.starts_with('%') {
            continue;
        }
        let has = |feature: &&str| feature.split('.').all(|part| has_part(word, part));
        let newest = FEATURES
            .iter()
            .rfind(|(_, features)| features.iter().any(has));
        needed = needed.max(newest.map_or(needed, |&(version, _)| version));
    }
    needed
}

/// The forms that only a fourth operand tells from older ones.
fn needed_by_operands(statement: &str, template: &str) -> Option<Version> {
    let operands_of = |opcode: &str| {
        let mut words = statement.split(|c: char| c.is_whitespace() || c == '{');
        let word = words.find(|word| word.starts_with(opcode))?;
        Some(statement.split_once(word)?.1.split(',').map(str::trim))
    };
    let fourth = |opcode: &str| operands_of(opcode)?.nth(3);
    if fourth("min.").or(fourth("max.")).is_some() {
        return Some((8, 8));
    }
    // A name may be a predicate that the template declares.
    let operand = fourth("cp.async.c")?;
    let is_name = !operand.starts_with(|c: char| c.is_ascii_digit());
    (operand == PREDICATE || is_name && template.contains(".pred")).then_some((7, 5))
}

fn has_part(word: &str, wanted: &str) -> bool {
    word.split('.').any(|part| match wanted.strip_suffix('*') {
        Some(start) => part.starts_with(start),
        None => part == wanted,
    })
}
