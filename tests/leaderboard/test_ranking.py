import random

from hypothesis import given, settings
from hypothesis import strategies as st

from kenyon.leaderboard.labels import labels
from kenyon.leaderboard.ranking import rank
from kenyon.leaderboard.references import references_for
from kenyon.leaderboard.reports.scatter import front_of, pareto_front
from kenyon.leaderboard.text import format_bytes, format_score

SPREAD = [0.3, 0.4, 0.5, 0.6, 0.7]


def places(table):
    return [(row.agent, row.place) for row in table.rows]


def test_only_the_same_task_on_the_same_data_shares_a_table(class_entry):
    usual = {"experiences": 5, "split": "test"}
    tables = rank(
        [
            *(class_entry(name, env_params=usual | {"split": "validation"}, data="x") for name in "abcd"),
            class_entry("offline", env_params=usual | {"experiences": 1}, data="x"),
            class_entry("elsewhere", env_params=usual, data="y"),
            class_entry("a", env_params=usual, data="x"),
            class_entry("b", env_params=usual, data="x"),
            class_entry("a", [0.5], env="kenyon/SplitCIFAR10-v0"),
        ]
    )
    assert [(table.title, len(table.rows), table.is_main) for table in tables] == [
        ("SplitDigits-v0", 2, True),
        ("SplitCIFAR10-v0", 1, True),
        ("SplitDigits-v0 (experiences=1)", 1, False),
        ("SplitDigits-v0 (data=y)", 1, False),
        ("SplitDigits-v0 (split=validation)", 4, False),
    ]


def test_a_lone_validation_table_says_so_in_its_title(class_entry):
    (table,) = rank([class_entry(env_params={"split": "validation"})])
    assert (table.title, table.is_main) == ("SplitDigits-v0 (split=validation)", False)


def test_budget_and_patience_do_not_split_a_table(scene_entry):
    short = scene_entry(env_params={"frames": 4, "budget": 10, "patience": 1})
    long = scene_entry(scores=[9] * 5, env_params={"frames": 4, "budget": 99, "patience": 1}, unranked="long")
    (table,) = rank([long, short])
    assert [(row.rank, row.variant, row.unranked) for row in table.rows] == [
        (1, "budget=10", ""),
        (None, "budget=99", "long"),
    ]


def test_one_fingerprint_is_one_table_whether_or_not_the_backbone_was_named(class_entry):
    entries = [class_entry(str(name), env_params={"backbone": name}, data="x") for name in (None, "resnet18")]
    assert len(rank(entries)) == 1


def test_a_tool_that_respells_numbers_or_reorders_keys_does_not_move_an_entry(class_entry):
    respelt = class_entry("b", env_params={"order": [1.0], "experiences": 5.0})
    assert len(rank([class_entry("a", env_params={"experiences": 5, "order": [1]}), respelt])) == 1


def test_few_seeds_are_listed_last_without_a_rank(class_entry):
    (table,) = rank([class_entry("lucky", [0.9] * 4), class_entry("sound", [0.5] * 5)])
    assert places(table) == [("sound", "1"), ("lucky", "")]
    assert table.rows[1].unranked == "only 4 of 5 seeds"


def test_ties_come_from_paired_differences(class_entry):
    entries = [
        class_entry("best", SPREAD),
        class_entry("noisy", [0.35, 0.34, 0.55, 0.54, 0.69]),
        class_entry("always-behind", [score - 0.02 for score in SPREAD]),  # inside best's own interval
        class_entry("poor", [0.1] * 5),
    ]
    assert places(rank(entries)[0]) == [
        ("best", "1="),
        ("noisy", "1="),
        ("always-behind", "3"),
        ("poor", "4"),
    ]


def test_entries_on_different_seeds_tie_when_their_intervals_overlap(class_entry):
    others = [class_entry("near", [0.45] * 5, first_seed=10), class_entry("far", [0.1] * 5, first_seed=20)]
    assert places(rank([class_entry("a", SPREAD), *others])[0]) == [("a", "1="), ("near", "1="), ("far", "3")]


def test_a_run_held_twice_is_listed_once_with_its_most_seeds(class_entry):
    (table,) = rank([class_entry(scores=[0.5] * 7), class_entry(scores=[0.9]), class_entry()])
    assert [len(entry.seeds) for entry in table.entries] == [7]


def test_the_board_does_not_depend_on_the_order_of_files(class_entry):
    draw = random.Random(0)
    entries = [
        class_entry(
            draw.choice("abc"),
            [draw.choice([0.4, 0.5])] * draw.choice([1, 5]),
            params={"k": k},
            data=draw.choice("xy"),
        )
        for k in range(30)
    ]
    assert rank(entries) == rank(draw.sample(entries, len(entries)))


def test_namesakes_are_told_apart_by_what_differs(class_entry):
    entries = [
        class_entry("replay", params={"buffer": 200, "rate": 0.1}),
        class_entry("replay", params={"buffer": 2000, "rate": 0.1}),
        class_entry("ncm", params={"buffer": 1}),
        class_entry("mine", code="aaaa"),
        class_entry("mine", code="bbbb"),
    ]
    expected = ["replay (buffer=200)", "replay (buffer=2000)", "ncm", "mine (code=aaaa)", "mine (code=bbbb)"]
    assert labels(entries) == expected


def test_among_many_differing_settings_the_defaults_go_unsaid_unless_that_confuses(class_entry):
    usual = dict.fromkeys("abcd", 0)
    changed = [
        class_entry(params=usual | {key: 1}, command=f"kenyon run e ncm --set {key}=1") for key in usual
    ]
    assert labels([class_entry(params=usual), *changed]) == ["ncm", *(f"ncm ({key}=1)" for key in usual)]
    other_defaults = class_entry(params=dict.fromkeys("abcd", 2))
    assert labels([class_entry(params=usual), other_defaults])[1] == "ncm (a=2, b=2, c=2, d=2)"


def test_a_run_that_hit_the_top_of_the_range_is_a_lower_bound(scene_entry):
    assert format_score(scene_entry(scores=[8] * 5, ended_by="max_interval")) == "≥ 8"
    assert format_score(scene_entry(scores=[6, 7, 8])) == "7.0 ± 2.5"


def test_sizes_roll_over_to_the_next_unit():
    assert [format_bytes(n) for n in (0, 999, 999.7, 15_000, 18_240_000)] == [
        "0 B",
        "999 B",
        "1 kB",
        "15 kB",
        "18.2 MB",
    ]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 6))))
def test_the_front_is_what_nothing_dominates(points):
    undominated = [
        i for i, p in enumerate(points) if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points)
    ]
    assert sorted(pareto_front(points)) == undominated


def test_an_unranked_entry_does_not_shape_the_front(class_entry):
    assert front_of(
        [class_entry("bound", [1.0] * 5, unranked="a bound"), class_entry("lucky", [0.9]), class_entry()]
    ) == [2]


def test_the_papers_lines_belong_to_the_papers_task_alone(class_entry):
    def values(env, **params):
        return [reference.value for reference in references_for(class_entry(env=env, env_params=params).env)]

    assert values("kenyon/SplitCIFAR100-v0", experiences=25, split="test") == [0.35, 0.15]
    assert values("kenyon/SceneDetectionPaper-v0", frame_size=25) == [14]
    assert values("kenyon/SplitCIFAR100-v0", experiences=10) == []
    assert values("kenyon/SplitCIFAR100-v0", experiences=25, split="validation") == []
    assert values("kenyon/SceneDetection-v0") == []
