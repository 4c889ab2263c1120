//! The name of a CPU in a record's key. It names the chip, so every core of it gives the same.

/// Joins the kinds of core of an Arm chip.
const AND: char = '+';
/// Version 0.1 named a hybrid Intel chip by the core that asked. The faster kind comes first.
const INTEL_CORES: [&str; 2] = [" P-core", " E-core"];

/// Virtual machines share one brand among generations, so the family and model are added.
#[cfg(target_arch = "x86_64")]
pub(super) fn host() -> String {
    intel_or_amd(&raw_cpuid::CpuId::new())
}

#[cfg(target_arch = "x86_64")]
fn intel_or_amd(cpuid: &raw_cpuid::CpuId<impl raw_cpuid::CpuIdReader>) -> String {
    let brand = cpuid.get_processor_brand_string();
    let brand = brand
        .as_ref()
        .map_or("x86-64", |brand| brand.as_str().trim());
    let (family, model) = cpuid
        .get_feature_info()
        .map_or((0, 0), |info| (info.family_id(), info.model_id()));
    format!("{brand} ({family}/{model})")
}

#[cfg(all(not(target_arch = "x86_64"), not(target_vendor = "apple")))]
pub(super) fn host() -> String {
    of_cores(std::env::consts::ARCH, "/sys/devices/system/cpu".as_ref())
}

/// Arm's main ID register names the maker and kind of a core. Linux shows it for each that is online.
#[cfg(any(test, all(not(target_arch = "x86_64"), not(target_vendor = "apple"))))]
fn of_cores(arch: &str, cores: &std::path::Path) -> String {
    let midr = |core: std::path::PathBuf| {
        let text = std::fs::read_to_string(core.join("regs/identification/midr_el1"));
        Some(text.ok()?.trim().to_owned())
    };
    let Some(first) = midr(cores.join("cpu0")) else {
        return arch.to_owned();
    };
    let all = std::fs::read_dir(cores).into_iter().flatten().flatten();
    let others: std::collections::BTreeSet<_> = all
        .filter_map(|core| midr(core.path()))
        .filter(|other| *other != first)
        .collect();
    others
        .iter()
        .fold(format!("{arch} {first}"), |name, other| {
            format!("{name}{AND}{other}")
        })
}

#[cfg(all(not(target_arch = "x86_64"), target_vendor = "apple"))]
pub(super) fn host() -> String {
    let mut brand = [0u8; 128];
    let mut length = brand.len();
    // SAFETY: the name ends in NUL, `length` is the size of `brand`, and no new value is given.
    let status = unsafe {
        libc::sysctlbyname(
            c"machdep.cpu.brand_string".as_ptr(),
            brand.as_mut_ptr().cast(),
            &mut length,
            std::ptr::null_mut(),
            0,
        )
    };
    let arch = std::env::consts::ARCH;
    match std::ffi::CStr::from_bytes_until_nul(&brand) {
        Ok(brand) if status == 0 => format!("{arch} {}", brand.to_string_lossy()),
        _ => arch.to_owned(),
    }
}

/// Whether a stored name is that of this chip: 0 for the same name, and more for those of version 0.1.
pub(super) fn rank(stored: &str, chip: &str) -> Option<usize> {
    if stored == chip {
        return Some(0);
    }
    if let Some(core) = stored.strip_prefix(chip) {
        return Some(1 + INTEL_CORES.iter().position(|kind| *kind == core)?);
    }
    // It named an Arm chip by its first core, and Apple's by their architecture alone.
    let rest = chip.strip_prefix(stored)?;
    let is_first_core = rest.starts_with(AND) && !stored.contains(AND);
    (is_first_core || rest.starts_with(" Apple ")).then_some(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(target_arch = "x86_64")]
    #[test]
    fn both_kinds_of_intel_core_give_one_name() {
        use raw_cpuid::{CpuId, CpuIdResult};
        const BRAND: &[u8; 48] = b"12th Gen Intel(R) Core(TM) i7-12700K\0\0\0\0\0\0\0\0\0\0\0\0";
        for core_type in [0x20, 0x40] {
            let alder_lake = CpuId::with_cpuid_fn(move |leaf: u32, _| {
                let [eax, ebx, ecx, edx] = match leaf {
                    0 => [0x20, 0x756e_6547, 0x6c65_746e, 0x4965_6e69],
                    1 => [0x0009_0672, 0, 0, 0],
                    7 => [0, 0, 0, 1 << 15],
                    0x1a => [core_type << 24, 0, 0, 0],
                    0x8000_0000 => [0x8000_0008, 0, 0, 0],
                    0x8000_0002..=0x8000_0004 => std::array::from_fn(|register| {
                        let word = 4 * (leaf & 7) as usize - 8 + register;
                        u32::from_le_bytes(BRAND.as_chunks().0[word])
                    }),
                    _ => [0; 4],
                };
                CpuIdResult { eax, ebx, ecx, edx }
            });
            assert_eq!(
                intel_or_amd(&alder_lake),
                "12th Gen Intel(R) Core(TM) i7-12700K (6/151)"
            );
        }
    }

    #[test]
    fn an_arm_chip_is_named_by_all_its_kinds_of_core() {
        let (a55, a76, a78) = ("0x412fd050", "0x414fd0b0", "0x411fd411");
        let name = |cores: &[&str]| {
            let folder = tempfile::tempdir().unwrap();
            std::fs::create_dir(folder.path().join("cpufreq")).unwrap();
            for (core, midr) in cores.iter().enumerate() {
                let registers = folder.path().join(format!("cpu{core}/regs/identification"));
                std::fs::create_dir_all(&registers).unwrap();
                std::fs::write(registers.join("midr_el1"), format!("{midr}\n")).unwrap();
            }
            of_cores("aarch64", folder.path())
        };
        assert_eq!(name(&[]), "aarch64");
        assert_eq!(name(&[a76; 4]), "aarch64 0x414fd0b0");
        assert_eq!(name(&[a55, a55, a76, a76]), "aarch64 0x412fd050+0x414fd0b0");
        assert_eq!(
            name(&[a55, a76, a78]),
            "aarch64 0x412fd050+0x411fd411+0x414fd0b0"
        );
    }

    #[test]
    fn the_names_of_version_0_1_stand_for_their_chip_and_no_other() {
        for (stored, chip, expected) in [
            ("i7 (6/151)", "i7 (6/151)", Some(0)),
            ("i7 (6/151) P-core", "i7 (6/151)", Some(1)),
            ("i7 (6/151) E-core", "i7 (6/151)", Some(2)),
            ("i7 (6/151) P-core", "i7 (6/183)", None),
            ("aarch64 0xd05", "aarch64 0xd05+0xd0b", Some(1)),
            ("aarch64 0xd05+0xd0b", "aarch64 0xd05", None),
            ("aarch64 0xd05+0xd41", "aarch64 0xd05+0xd0b", None),
            ("aarch64 0xd05+0xd0b", "aarch64 0xd05+0xd0b+0xd41", None),
            ("aarch64", "aarch64 Apple M2 Pro", Some(1)),
            ("aarch64 Apple M2", "aarch64 Apple M2 Pro", None),
            ("aarch64", "aarch64 0xd05", None),
        ] {
            assert_eq!(rank(stored, chip), expected, "{stored} for {chip}");
        }
    }
}
