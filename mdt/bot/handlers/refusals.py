"""What every platform says when it turns something away."""

SHARED = "This channel is shared with another organisation, so the team does not work here."
NOT_A_CLINICIAN = (
    "Only this channel's clinicians can open, steer, vote on, sign or mark a case, so this has "
    "not counted. Guests, bots and people from other organisations cannot."
)
FORWARDED = "A forwarded message is not read, as it may be about another patient. Paste its text."
