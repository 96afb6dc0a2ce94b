use super::{Options, Order, Snapshots, Step, Workload};
use crate::ids::ChangeKey;
use crate::plan::{StageEdits, Write};
use crate::problem::{Code, Problem};

#[test]
fn each_option_adds_or_moves_its_steps() {
    let writes = vec![Write::new(ChangeKey::new("Web /dev/xvda".to_owned()), Vec::new(), None)];
    let importing = StageEdits { released: vec!["Web".into()], writes, ..StageEdits::default() };
    let ordered = |order| Options { order, ..Options::default() };
    let thorough = Options { snapshots: Snapshots::Take, grow_filesystem: true, ..Options::default() };
    for (stage_edits, options, steps) in [
        (&importing, Options::default(), "protect release modify import restore verify"),
        (&importing, ordered(Order::VolumeFirst), "modify protect release import restore verify"),
        (&importing, thorough, "snapshot protect release modify grow import restore settle verify"),
        (&StageEdits::default(), ordered(Order::VolumeOnly), "modify verify"),
    ] {
        let work = Workload {
            stage_edits,
            options: &options,
            calls_ec2: true,
            has_volumes: true,
            can_be_undone: false,
            has_update: false,
        };
        assert_eq!(Vec::from_iter(Step::needed_for(&work).into_iter().map(Step::name)).join(" "), steps);
    }
}

#[test]
fn a_run_undoes_itself_only_after_a_definite_no_with_the_instance_in_its_stack() {
    for (step, code, is_undone) in [
        (Step::Protect, Code::GateStopped, true),
        (Step::Release, Code::RolledBack, true),
        (Step::Release, Code::StackBusy, false),
        (Step::Import, Code::GateStopped, false),
        (Step::Restore, Code::RolledBack, false),
        (Step::Update, Code::BadTemplate, true),
    ] {
        assert_eq!(step.is_undone_by(&Problem::new(code, "no").into()), is_undone, "{step:?} {code:?}");
    }
}
