"""Different complaints, and forms that a very short case comes in. A language model wrote these."""

COMPLAINTS = (
    "rash", "gout", "chest pain", "headache", "low sodium", "fall", "back pain", "cough",
    "jaundice", "confusion", "red eye", "breast lump", "rectal bleeding", "seizure",
    "ankle injury", "palpitations", "low mood", "earache", "haematuria", "anaemia",
)  # fmt: skip

FORMS = (
    "{}\nWhat do you advise?",
    "Mr [NAME 1], [BED 1], [NUMBER 1], admitted [DAY 0] to [PLACE 1]. {}.\nWhat do you advise?",
    "Situation: {}\nBackground: none\nAssessment: stable\nRecommendation: please review",
    "65-year-old man with {}. What is the most likely diagnosis?",
    "PC: {}. PMH: nil. DH: nil. NKDA. Obs stable.\nWhat do you advise?",
    "72F. {}. BP 128/76, HR 82, temp 36.8, sats 97%.\nWhat do you advise?",
    "Age: 54\nSex: M\nProblem: {}\nDuration: 2 days\nWhat do you advise?",
    "Hi team, 80yo on ward 7, {} since yesterday. Any thoughts?",
    "Chief complaint: {}\nHPI: started 3 days ago\nMeds: none\nWhich option is best?",
    "Quick one: [NAME 1] in [BED 1] has {}. What would you do next?",
    "Referred by Dr [NAME 1] on [DAY 0] with {}. Phone [PHONE 1].\nWhat do you advise?",
    "S: {}\nO: vitals normal\nA: unclear\nP: ?",
    "Good morning all. New admission, 45M, {}. Bloods pending. Does she need a scan?",
    "Name: [NAME 1]\nDOB: [AGE 61]\nSpecialty: medicine\nReason for consult: {}",
    "pt c/o {}, otherwise well, no PMHx. pls advise on mx",
    "Day 2 of admission. Overnight: {}. Plan?",
)
