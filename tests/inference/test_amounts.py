"""What passes as the same amount, and how another is put right."""

import pytest

from t2t_repro.inference.amounts import differences
from t2t_repro.inference.phrases import edited


@pytest.mark.parametrize(
    ("languages", "source", "target"),
    [
        ("en,de", "It cost $8,310.25 in all.", "Es kostete insgesamt 8.310,25 Dollar."),
        ("en,fr", "It cost $8,310.25 in all.", "Il a coûté 8 310,25 $ en tout."),
        ("de,en", "Es sind 1.200,5 km.", "It is 1,200.5 kilometers."),
        ("en,de", "We open at 7 p.m.", "Wir öffnen um 19.00 Uhr."),
        ("en,fr", "We open at 6.30 a.m.", "Nous ouvrons à 6 h 30."),
        ("en,fr", "From 3 to 4:15 pm", "De 15h à 16h15"),
        ("de,en", "Um 21:45 Uhr", "At 9:45 p.m."),
        ("en,de", "Due on 03/14/2027.", "Fällig am 14. März 2027."),
        ("en,de", "Due on March 14, 2027.", "Fällig am 14.03.2027."),
        ("en,de", "Version 3.11 and 10.0.0.1", "Version 3.11 und 10.0.0.1"),
        ("en,de", "He has 4 dogs and 100 hens.", "Er hat vier Hunde und hundert Hennen."),
        ("en,fr", "On the 3rd day, twenty came.", "Le troisième jour, 20 sont venus."),
        ("en,de", "It is -8 outside.", "Draußen sind es minus 8."),
        ("en,de", "Pages 10-12", "Seiten 10 - 12"),
        ("en,de", "About €2.5 billion", "Etwa 2,5 Mrd. Euro"),
        ("en,fr", "A £3m deal", "Un accord de 3 millions de livres"),
        ("en,zh", "It has 2 billion users.", "它有20亿用户。"),
        ("en,ar", "Room 25", "الغرفة ٢٥"),
        ("en,de", "In the 1980s", "In den 80er Jahren"),
        (
            "en,de",
            "It is 12 miles long and 40% done.",
            "Er ist 12 Meilen lang und zu 40 Prozent fertig.",
        ),
        ("en,de", "Put 5 in the box.", "Leg 5 Meter weiter."),
        (
            "source,target",
            "It has 1,500 seats and 5% more.",
            "Es hat 1.500 Sitze und 5 Prozent mehr.",
        ),
        ("es,en", "Son 5 mil millones de euros.", "It is 5 billion euros."),
        ("zh,en", "有5千万人和1万5000只狗", "50 million people and 15,000 dogs"),
        ("zh,en", "要500元", "It costs 500 yuan."),
        ("en,de", "At 8:30 tonight", "Heute um 20:30 Uhr"),
        ("en,de", "At 9 p.m., 24/7", "Um 9 Uhr abends, rund um die Uhr"),
        ("en,de", "From 9 to 5 pm", "Von 9 bis 17 Uhr"),
        ("en,de", "Two hundred and forty-five, or ninety-one", "Zweihundertfünfundvierzig oder 91"),
        ("en,de", "Drive at 55 mph.", "Fahr 55 mph."),
        ("en,fr", "In the 18th century, or the Sixties", "Au XVIIIe siècle, ou les années 60"),
        ("en,de", "Its 2.4m people", "Seine 2,4 Millionen Menschen"),
        ("fr,en", "À 17h30", "At 5:30 pm"),
        ("en,de", "The class of '68", "Der Jahrgang 1968"),
        ("en,de", "It is 5 kg, 20°C and 10 tons.", "Es sind 5 Kilo, 20 Grad und 10 Tonnen."),
        ("de,en", "Es sind 5 km und 7 %.", "It is 5 kilometres and 7 per cent."),
        ("en,de", "A $5m deal", "Ein Geschäft über $5m"),
        ("en,de", "The TOP 10 songs", "Die 10 besten Lieder"),
        ("en,fr", "Read 5 books.", "Lis 5 livres."),
        ("en,fr", "It saw 675 new members.", "Il a vu 675 nouveaux membres."),
    ],
)
def test_local_spellings_pass(languages, source, target):
    assert differences(source, target, tuple(languages.split(","))) == []


@pytest.mark.parametrize(
    ("languages", "source", "wrong", "right"),
    [
        ("en,de", "Send £80 today.", "Schick heute € 80.", "Schick heute £ 80."),
        ("en,fr", "It costs ¥900.", "Il coûte 900 euros.", "Il coûte 900 ¥."),
        ("en,de", "I owe 30 dollars.", "Ich schulde €30.", "Ich schulde 30 Dollar."),
        ("en,de", "Only 75p each.", "Nur je 75 Pfund.", "Nur je 75p."),
        ("en,de", "Pay A$12 now.", "Zahl jetzt US$12.", "Zahl jetzt A$12."),
        ("en,de", "Pay $9 now.", "Zahl jetzt 9.", "Zahl jetzt $9."),
        ("en,de", "£5 or €6", "€5 oder £6", "£5 oder €6"),
        ("en,de", "It was $3,100.40.", "Es waren $3.100.40.", "Es waren $3.100,40."),
        ("en,de", "We sold 1,500.", "Wir verkauften 1,500.", "Wir verkauften 1.500."),
        ("en,fr", "Take 2.5 mg.", "Prenez 2.5 mg.", "Prenez 2,5 mg."),
        ("en,fr", "Take 0.25 ml.", "Prenez 25 ml.", "Prenez 0,25 ml."),
        ("de,en", "Es sind 2.400 Tiere.", "There are 2.400 animals.", "There are 2,400 animals."),
        ("en,de", "It is 9 feet deep.", "Es ist 9 Meter tief.", "Es ist 9 Fuß tief."),
        ("en,fr", "Drive 20 miles.", "Roulez 20 km.", "Roulez 20 miles."),
        ("en,de", "It weighs 8 pounds.", "Es wiegt 8 kg.", "Es wiegt 8 Pfund."),
        ("en,de", "Heat to 350 °F.", "Auf 350 °C heizen.", "Auf 350 °F heizen."),
        ("en,de", "Wait 3 hours.", "Warte 3 Minuten.", "Warte 3 Stunden."),
        ("en,de", "It is .5 kg.", "Es sind 5 kg.", "Es sind 0,5 kg."),
        ("en,de", "Worth 7 billion", "7 Billionen wert", "7 Milliarden wert"),
        ("en,de", "Open until 10:45 pm.", "Bis 10.45 Uhr offen.", "Bis 22.45 Uhr offen."),
        ("en,fr", "At 12:20 a.m.", "À 12 h 20", "À 0 h 20"),
        ("en,de", "It made ($70).", "Es machte 70 Dollar.", "Es machte (70 Dollar)."),
        ("en,de", "Up at 5 a.m.", "Um 17 Uhr auf.", "Um 5 Uhr auf."),
        ("en,de", "Call at 4 p.m.", "Ruf um 14 Uhr an.", "Ruf um 16 Uhr an."),
        ("en,fr", "It takes 3-5 days.", "Il faut de3-5 jours.", "Il faut de 3-5 jours."),
    ],
)
def test_a_wrong_amount_is_put_right_in_place(languages, source, wrong, right):
    pair = tuple(languages.split(","))
    edits = [edit for _, own in differences(source, wrong, pair) for edit in own]
    assert edited(edits, wrong) == right
    assert differences(source, right, pair) == []


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("It costs 500 for each.", "Es kostet je 500 Euro."),
        ("Flights 12 and 13 left.", "Flug 12 ging."),
        ("It was long ago.", "Das war 1848."),
        ("It fell to -14 there.", "Es fiel dort auf 14."),
        ("Use > 40 only.", "Nur 40 nehmen."),
        ("It costs $5.", "Es kostet 5 Millionen Dollar."),
        ("Take 5 tablets.", "Nimm fünfzig Tabletten."),
        ("It is 1950 euros.", "Es sind 50 Euro."),
        ("Take 5 milligrams.", "Nimm 5 Milliliter."),
        ("Take 10 mg a day.", "Nimm 10 pro Tag."),
        ("He is sixty-three.", "Er ist sechzig."),
        ("After 18 months", "Nach 1,5 Jahren"),
    ],
)
def test_where_the_right_text_is_not_known_there_is_no_edit(source, target):
    found = differences(source, target, ("en", "de"))
    assert found
    assert not any(edits for _, edits in found)
