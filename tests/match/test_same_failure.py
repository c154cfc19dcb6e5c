from trt_triage.match import examine

OPT = "[E] Error Code 4: Internal Error (kOPT values for profile 0 violate shape constraints: "
VOLUME = "IShuffleLayer {}: reshaping failed for tensor: x reshape would change volume {} to 12"


def failure(log):
    return examine(log).findings[0]


def test_names_and_numbers_make_no_difference():
    first, second = (failure(OPT + VOLUME.format(*v)) for v in (("/a/Reshape", 18), ("view", 7)))
    assert first.same_failure(second, in_words=True)


def test_one_pattern_in_other_words_is_the_same_only_loosely():
    text = VOLUME.format("view", 18)
    at_opt, anywhere = failure(OPT + text), failure(f"[E] [TRT] {text}")
    assert at_opt.same_failure(anywhere)
    assert not at_opt.same_failure(anywhere, in_words=True)
    assert ("profile" in at_opt.about, "profile" in anywhere.about) == (True, False)


def test_unknown_errors_are_told_apart_by_their_words_in_any_script():
    texts = ("the flux of /a/b is 3", "the flux of /c/d is 40", "the phase is off", "通量", "相位")
    flux, twin, *others = (failure(f"[E] [TRT] {text}") for text in texts)
    assert flux.same_failure(twin)
    assert len({each.wording for each in (flux, *others)}) == 4
