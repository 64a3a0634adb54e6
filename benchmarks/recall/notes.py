"""Three in every 53 cases of MedQA's development set (Jin et al., 2021), retold as ward notes.

A language model wrote these, before any was embedded, from each case's opening.
"""

NOTES = {
    3: "37F, T2DM. Haematuria, dysuria, L loin pain, feels sick, temp 39.4. Tender L renal angle, "
    "BP fine. What should we do first?",
    56: "Fisherman, 53, on warfarin and metoprolol. One day of rigors and purulent cough. RR 26, "
    "BP 98/62, bronchial breathing on the right, lobar consolidation on CXR. Likeliest organism?",
    109: "Young woman with ascending paralysis and absent reflexes after paraesthesiae in the "
    "legs; needed ventilation. At six weeks ankle jerks are back and her toes move. Why is she "
    "recovering?",
    162: "Experiment: we want less oxygen offloaded to muscle so that it becomes hypoxic. What "
    "change would do that?",
    215: "Lady of 63 with ADPKD and COPD, trouble seeing the screen since yesterday. L eye stuck "
    "down and out, R moves normally. Cause?",
    268: "41M, viral illness ten days back, now chest pain, orthopnoea and exhaustion. Raised JVP, "
    "bibasal creps, third heart sound. Echo: dilated, globally hypokinetic LV. Troponin sent.",
    321: "21F with RRMS, two bouts of optic neuritis, settled on steroids. Starting natalizumab "
    "and worried about infections. How does it affect her white cells?",
    374: "Healthy student with a cold (rhinovirus on swab) grew Candida from his own sputum and "
    "fears HIV. Mouth is clear, no thrush. What explains the culture?",
    427: "A month after PCI to the LAD for MI, this 56-year-old smoker has a sore, pulsating 3 cm "
    "lump in the left groin with a bruit. On dual antiplatelets. Diagnosis?",
    480: "56M, diabetic and hypertensive, sweaty with an hour of chest pain. Complete heart block "
    "on the ECG with a narrow escape rhythm. Where is the escape coming from?",
    533: "Woman in her thirties self-treated a day of severe diarrhoea and is now constipated "
    "with a dry mouth. No bleeding, no antibiotics. Which drug was it?",
    586: "RTC, no seatbelt, 42M. Confused, HR 120, BP 75/44, sternal bruising, distended neck "
    "veins, wet lung bases, cold peripheries. In ITU with a PA catheter. What kind of shock?",
    639: "58M with months of pain after meals, now four hours of severe belly pain and vomiting. "
    "Lipase over 3000. CT: fluid round the pancreas, dilated CBD and pancreatic duct. Next step?",
    692: "Day 2 after lap hysterectomy for fibroids. 52F with MS on ocrelizumab, restless with "
    "suprapubic pain and tenderness. Afebrile, wounds dry. What next?",
    745: "Type 1 diabetic who misses his insulin and injects drugs, found drowsy by his sister, "
    "vomiting. Tachycardic, Kussmaul breathing, ketotic breath. What else would we find?",
    798: "POD1 left hemicolectomy for cancer, 54M. Hb fell from 7.1 to 5.3 overnight. BP 102/80 "
    "and HR 95 against 122/70 and 65 pre-op; good urine output. Which sign of volume loss "
    "matters most?",
    851: "Heavy smoker, 61, cough and losing weight. Hilar mass, metastatic NSCLC with an EGFR "
    "deletion, for erlotinib. Where in the cell cycle does it act?",
    904: "Heavy, flat-footed waiter with right heel pain on his first steps each morning that "
    "eases as he walks. Calcaneal spurs on both sides. Treating as plantar fasciitis. Why did "
    "he get it?",
    957: "44F, three days of a hot red tender swelling at the inner corner of the left eye, with "
    "epiphora. Pus comes from the punctum on pressing. Afebrile, swab sent. Treatment?",
    1010: "Toddler with trisomy 21 and poorly controlled epilepsy on phenytoin and levetiracetam, "
    "due his jabs. Feverish after the last ones, egg allergy, father HIV positive. Any reason "
    "not to vaccinate?",
    1063: "55M, three hours of left renal colic. 4 mm distal ureteric calculus on ultrasound, not "
    "seen on plain film, needle crystals in the urine. Had analgesia and fluids. What else helps?",
    1116: "42F non-smoker, six months of worsening exertional dyspnoea and tiredness, with "
    "intermittent pyrexia, drenching sweats and 5 kg lost. What should spirometry show?",
    1169: "55F with vulval itch and perianal soreness. White thinned plaque, now ulcerated, "
    "running round the anus; biopsy fits lichen sclerosus. What might it turn into?",
    1222: "32F with a photosensitive malar rash, flitting joint pains and two months of leg and "
    "eyelid swelling. Albumin 2.6, high cholesterol, platelets a little low. What would the "
    "kidney show?",
    20: "55M NFA, etoh + IVDU, found wandering, confused. Ataxic, ophthalmoplegia, reduced "
    "vibration sense. HR 120. Rx?",
    73: "78F hx breast ca, SOB + wt loss, large R effusion on CXR, drained in ED. Overnight "
    "RUQ pain, needing lots of analgesia. Why?",
    126: "23F 3/52 PV discharge + itch, IUD in situ, abx for sore throat last month. Thick "
    "white d/c, pH 4.3, pseudohyphae. Tx?",
    179: "4yo ?Kawasaki, started IVIG + aspirin, now unwell a few hrs later w/ difficulty "
    "breathing. Cause?",
    232: "60F palps, 5 kg wt loss, tremor, goitre, HR 104. Uptake scan: multiple hot nodules. "
    "Histology?",
    285: "73F DM/HTN, painless L preauricular lump + nodes, wt loss. Bx mucoepidermoid ca "
    "parotid, for theatre. Risks?",
    338: "Ex-gangster, 58, just retired and now giving lots to charity. Which defence mechanism?",
    391: "66M farmer, no GP for yrs, random BM high at the chemist. BP 169/90, no meds, "
    "non-smoker. Next ix?",
    444: "67M resistant HTN on ACEi, HCTZ, CCB and BB, still 170/80. Adding methyldopa. MOA?",
    497: "24F 16/40, raised AFP on screening, worried re anomaly, asking for TOP. Commonest "
    "reason?",
    550: "36F 2/12 urge incontinence, nocturia, on/off haematuria. Known cystocele w/ pessary."
    " Obs fine. Next?",
    603: "7yo girl, incidental ESM at school check, asymptomatic, sats 99%. Referred paeds "
    "cardio. Dx?",
    656: "57M 2/12 into rx for latent TB, 5/7 fever, arthralgia, scaly maculopap rash on "
    "trunk. Explanation?",
    709: "58M care worker, routine f/u. HTN, new T2DM on metformin + ACEi. Dad died of CRC at "
    "52, scope at 55. What is due?",
    762: "8yo boy, mum worried re short stature, smaller than sibs were, teacher has concerns "
    "too. Term SVD, imms UTD.",
    815: "23M performance anxiety before work talks, tachy + sweaty. No PMH, no meds. What to "
    "prescribe?",
    868: "Renal physiology study, healthy 32F, RPF 600. IV marker, not reabsorbed, excretion "
    "plateaus as level rises. Which substance?",
    921: "35M firm 2.2 cm R thyroid nodule + cervical LNs, had RT as a teenager. Euthyroid. "
    "Likely path?",
    974: "53M 1y post liver tx for mushroom poisoning, 2/52 jaundice + pruritus, ascites. Bx "
    "ductopenia. What else on histo?",
    1027: "19/12 girl, well, thriving. Soft 2/6 systolic murmur LLSE at routine check, normal "
    "split S2. Mx?",
    1080: "78M 3/52 SOB, CP, odynophagia, head fullness. Facial + neck swelling, dilated chest "
    "wall veins, ?SVCO. Cause?",
    1133: "45F on MAOI, BIBA from work party w/ SOB, sweats, BP way up. ECG ok. What did she eat?",
    1186: "3yo boy, fever + rash after 3/7 cough. Prev admission w/ meningococcal meningitis "
    "aged 2. Underlying defect?",
    1239: "49F P4, 5/12 watery PV leak, worse on coughing/sneezing. Crohn's on sulfasalazine. "
    "LMP 1y ago. Dx?",
    29: "Term baby girl, section for breech. Uneven thigh folds, left leg short and turned out."
    " Underlying cause?",
    82: "Pale, tired boy of 11 who can't keep up at play. Hb electrophoresis run beside sickle "
    "and normal controls. Which haemoglobins predominate?",
    135: "27F, keen hiker, recent diarrhoea after drinking stream water. Leg weakness spreading "
    "to the trunk, can't stand, reduced sensation. Minor car crash two days ago.",
    188: "44M, three hours of pleuritic central chest pain going to the L shoulder, better "
    "sitting forward. Rub audible, inflammatory markers up. Diagnosis?",
    241: "Overweight 45F, para 2, leaks urine with sudden urges day and night. Not on coughing "
    "or exercise. No neurology, pelvic exam normal.",
    294: "Young teacher with a day of symmetrical arthralgia in wrists and small joints of the "
    "hands, mild fever, bloods normal. Sent home on an NSAID, seen again a month later.",
    347: "Well 3-year-old at a routine check: ejection systolic murmur in the pulmonary area, "
    "fixed split second sound and a diastolic flow murmur. What is it?",
    400: "Ex-smoker and former shipyard worker, 68, a year of breathlessness and sputum. Wheezy."
    " Obstructive spirometry with a low transfer factor.",
    453: "67F on benzylpenicillin and gent for enterococcal IE, now needing IV furosemide for "
    "pulmonary oedema. What toxicity should we watch for?",
    506: "Student, 20, withdrawn for seven months, talks to himself and hears a voice telling "
    "him to burn trees. Drug screen clear. Diagnosis?",
    559: "52M heavy drinker, old anterior MI, two weeks of dyspnoea and ankle oedema. BP 152/84,"
    " LVEF 35% with a thinned wall. Which drug should we start?",
    612: "82M with BPH, dribbling incontinence for two months, bladder palpable, dipstick clear."
    " First step?",
    665: "Metalworker, 44, new SCLC put down to an occupational chemical. Which enzyme does that"
    " agent block?",
    718: "Smoker of 60 with a year's cough and weight loss. 4 cm NSCLC in the left main bronchus"
    " with lower lobe collapse; hilar, subcarinal and scalene nodes on the same side.",
    771: "Independent 77M, hypertensive and diabetic, suddenly muddled and forgetful since this "
    "morning. Just back from Mexico. Afebrile, BP 187/118. Cause?",
    824: "34F, enlarging uncomfortable fluctuant lump low on the right side of the vulva for a "
    "fortnight, sore to walk. No discharge. What is it?",
    877: "Neonate, day 6, febrile, off feeds, twitching, bulging fontanelle. CSF grows motile "
    "Gram-positive rods. How would this bug present in a well adult?",
    930: "54M after a high-speed RTC, peritonitic, FAST positive in Morison's pouch. Crashed to "
    "70/40 despite a litre of saline, so a pressor was started.",
    983: "29F on thyroxine, three weeks of puffy tender finger joints, malar rash, neck nodes "
    "and an apical pansystolic murmur. Which test first?",
    1036: "Toddler with poor eye contact, no speech and repetitive play. Long face, big ears, "
    "large head. Underlying cause?",
    1089: "58M, COPD, 30 pack-years, cachectic. Large-volume fresh haemoptysis for two hours "
    "after months of streaking. Sats 89%, HR 108.",
    1142: "32F with Raynaud's, sclerodactyly and a facial rash. ANA and anti-RNP positive, so "
    "MCTD. How should we treat her?",
    1195: "Which part is labelled in this figure of how E. coli copies its DNA?",
    1248: "Seropositive RA in a woman of 36, failed methotrexate, going on to infliximab. Which "
    "other drug works the same way?",
}
