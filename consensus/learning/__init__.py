"""What a journal can teach. See docs/reference/learning.md.

labels        people's answers go into the journal
past          the one reader: the journal comes out as `PastDecision`s
sealed        the ballots of one, as a `SealedRound`, which is all that the next two need
rounds        picks its kind: `ranked` and `scored` have those whose ballots are not simply right or wrong
calibration/  fits a profile to labelled rounds
advice/       puts rounds through other councils, with `rerun`, and finds the best
rates/        how often each label holds and each candidate wins, corrected by a random sample
report/       one pass over the past: the advice as JSON, and a page
"""
