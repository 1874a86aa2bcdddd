import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kenyon.leaderboard.labels import labels
from kenyon.leaderboard.ranking import rank, references_of
from kenyon.leaderboard.reports.scatter import front_of, pareto_front
from kenyon.leaderboard.text import format_bytes, format_score

SPREAD = [0.3, 0.4, 0.5, 0.6, 0.7]


def places(table):
    return [(row.agent, row.place) for row in table.rows]


def test_only_the_same_task_on_the_same_data_shares_a_table(class_entry):
    tables = rank(
        [
            *(class_entry(name, env_params={"split": "validation"}, data="x") for name in "abcd"),
            class_entry("offline", env_params={"experiences": 1}, data="x"),
            class_entry("elsewhere", data="y"),
            class_entry("a", data="x"),
            class_entry("b", data="x"),
            class_entry("a", data="x", protocol_version=0),
            class_entry("a", [0.5], env="kenyon/SplitCIFAR10-v0"),
        ]
    )
    assert [(table.title, len(table.rows), table.is_main) for table in tables] == [
        ("SplitDigits-v0", 2, True),
        ("SplitCIFAR10-v0", 1, True),
        ("SplitDigits-v0 (data=y)", 1, False),
        ("SplitDigits-v0 (protocol classes 0)", 1, False),
        ("SplitDigits-v0 (experiences=1)", 1, False),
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


@pytest.mark.parametrize("seeds", [(3, 17, 40, 41, 99), (1, 2, 3, 4, 5), (0, 1, 2, 3, 4, 99)])
def test_only_the_standard_seeds_rank(class_entry, seeds):
    picked = class_entry("picked", [0.9] * len(seeds), seeds=seeds)
    (table,) = rank([picked, class_entry("any order", seeds=(4, 3, 2, 1, 0)), class_entry("more", [0.1] * 9)])
    assert places(table) == [("any order", "1"), ("more", "2"), ("picked", "")]
    assert "not the standard seeds" in table.rows[2].unranked


@pytest.mark.parametrize("has_bits", [True, False])
def test_three_photos_of_32_are_a_tie_and_the_same_shares_of_3200_are_not(class_entry, has_bits):
    def table(size):
        def scores(share):
            return [np.arange(size) < share * size if has_bits else share] * 5

        return rank(
            [class_entry("ncm", scores(23 / 32), size=size), class_entry("slda", scores(20 / 32), size=size)]
        )[0]

    assert places(table(32)) == [("ncm", "1="), ("slda", "1=")]
    assert format_score(table(32).entries[0]) == "0.719 ± 0.175"
    assert places(table(3200)) == [("ncm", "1"), ("slda", "2")]


def test_a_protocol_that_is_not_installed_ranks_in_its_own_direction(recall_entry):
    worse = recall_entry("worse", [0.5] * 5, memory=9000)
    (table,) = rank([worse, recall_entry("better", [0.011, 0.012, 0.013, 0.012, 0.0125])])
    assert (table.title, places(table)) == ("lab/Recall-v0", [("better", "1"), ("worse", "2")])
    assert [info.heading for info in table.columns] == ["Recall loss", "Pairs", "Memory"]
    assert (format_score(table.entries[0]), front_of(table.entries)) == ("0.0121 ± 0.0009", [0])


def test_other_data_is_titled_so_and_is_never_the_main_table(class_entry):
    paper = {"references": [{"method": "m", "value": 0.35, "source": "s"}]}
    noise = [class_entry(name, data="noise", about=paper | {"other_data": True}) for name in "abc"]
    own, other = rank([*noise, class_entry(scores=[0.5], data="own", about=paper)])
    assert (other.title, other.is_main, references_of(other.entries)) == (
        "SplitDigits-v0 (other data)",
        False,
        [],
    )
    assert (own.title, own.is_main, len(references_of(own.entries))) == ("SplitDigits-v0", True, 1)
    assert not rank(noise)[0].is_main


def at(second):
    return {"finished": f"2026-01-01T12:00:{second:02}.000000+00:00"}


@pytest.mark.parametrize(
    "newer",
    [
        {"agent": {"code": "v2"}},
        {"agent": {"code": "v2"}, "scores": [0.1]},
        {"agent": {"code": "v1", "version": 2, "params": {"a new default": 3}}},
        {"agent": {"code": "v1"}, "scores": [0.1] * 5},  # a file that it reads has changed
    ],
)
def test_the_newest_version_is_shown_and_the_others_are_named(class_entry, newer):
    old = class_entry("mine", [0.9] * 6, agent={"code": "v1"}, provenance=at(1))
    new = class_entry("mine", **newer, provenance=at(2))
    (table,) = rank([new, old])
    assert table.entries == [new]
    assert "1 of mine" in table.left_out_note
    (full,) = rank([old, new], all_versions=True)
    assert [(row.entry, row.superseded) for row in full.rows] == [(new, False), (old, True)]
    assert (full.rows[1].rank, full.left_out_note) == (None, "")
    assert full.rows[0].variant != full.rows[1].variant


def test_going_back_to_an_earlier_result_makes_it_the_newest(class_entry):
    first, second = (
        class_entry(scores=[0.5] * 9, provenance=at(1)),
        class_entry(scores=[0.7] * 5, provenance=at(2)),
    )
    assert rank([first, second, class_entry(provenance=at(3))])[0].entries == [first]


@pytest.mark.parametrize(
    "quick",
    [
        {"scores": [0.5]},
        {"scores": [0.9]},
        {"seeds": range(7, 12)},
        {"scores": [0.5] * 6, "seeds": [0, 1, 2, 3, 4, 9]},
    ],
)
def test_a_quick_run_of_the_same_program_does_not_hide_its_ranked_entry(class_entry, quick):
    ranked = class_entry(agent={"code": "a hash from format 1"})
    (table,) = rank([ranked, class_entry(**quick, provenance=at(1))])
    assert (table.rows[0].entry, table.rows[0].rank, table.left_out) == (ranked, 1, [])


def test_neither_a_users_entry_nor_a_published_one_hides_the_other(class_entry):
    own, published = class_entry(scores=[0.4] * 5, provenance=at(2)), class_entry(provenance=at(1))
    (table,) = rank([own], [published, class_entry(data="elsewhere")])
    assert rank([own], [own])[0].entries == [own]
    assert [(row.entry, row.rank, row.published) for row in table.rows] == [
        (published, 1, True),
        (own, 2, False),
    ]


def test_a_run_held_twice_is_listed_once_with_its_most_seeds(class_entry):
    (table,) = rank([class_entry(scores=[0.5] * 7), class_entry(scores=[0.5]), class_entry(seconds=3)])
    assert [len(entry.seeds) for entry in table.entries] == [7]
    assert not table.left_out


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
        class_entry("mine", agent={"code": "aaaa"}),
        class_entry("mine", agent={"code": "bbbb"}),
    ]
    expected = ["replay (buffer=200)", "replay (buffer=2000)", "ncm", "mine (code=aaaa)", "mine (code=bbbb)"]
    assert labels(entries) == expected


def test_among_many_differing_settings_the_defaults_go_unsaid_unless_that_confuses(class_entry):
    def entry(defaults, **changed):
        return class_entry(params=changed, agent={"params": dict.fromkeys("abcd", defaults) | changed})

    changed = [entry(0, **{key: 1}) for key in "abcd"]
    assert labels([entry(0), *changed]) == ["ncm", *(f"ncm ({key}=1)" for key in "abcd")]
    assert labels([entry(0), entry(2)])[1] == "ncm (a=2, b=2, c=2, d=2)"


def test_a_run_that_hit_the_top_of_the_range_is_a_lower_bound(scene_entry):
    assert format_score(scene_entry(scores=[8] * 5, ended_by="max_interval")) == "≥ 8"
    assert format_score(scene_entry(scores=[6, 7, 8])) == "7.0 ± 2.5"


def test_a_margin_never_shows_as_zero(class_entry):
    assert format_score(class_entry(scores=[1.0] * 5, size=10**6)) == "1.000 ± 0.001"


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


def test_hand_built_memories_are_ranked_apart_in_the_same_table(scene_entry):
    built = [
        scene_entry(name, [score] * 5, hand_built="told") for name, score in (("ring", 90), ("filter", 60))
    ]
    (table,) = rank([*built, scene_entry("lstm", [2] * 5), scene_entry("gru", [3] * 5)])
    assert [(row.agent, row.place) for row in table.rows] == [
        ("gru", "1"),
        ("lstm", "2"),
        ("ring", "H1"),
        ("filter", "H2"),
    ]
