"""The curated vocabulary of units: the symbols and words that scientists write, mapped to pint's unit names.

pint's own registry combines every prefix with every symbol, so it reads `cts` as centitonnes and `pH` as picohenries.
"""

import re

_PREFIX_NAMES = {
    "T": "tera",
    "G": "giga",
    "M": "mega",
    "k": "kilo",
    "h": "hecto",
    "d": "deci",
    "c": "centi",
    "m": "milli",
    "u": "micro",
    "n": "nano",
    "p": "pico",
    "f": "femto",
}

# One row per unit: pint's name, its symbols, the prefixes that are in common use with it, and its English words.
_UNIT_TABLE = (
    ("meter", "m", "kdcmunpf", "meter metre"),
    ("gram", "g", "kmunp", "gram gramme"),
    ("second", "s sec secs", "munpf", "second"),
    ("ampere", "A", "kmunpf", "ampere amp"),
    ("kelvin", "K", "mun", "kelvin"),
    ("mole", "mol", "kcmunpf", "mole"),
    ("candela", "cd", "m", "candela"),
    ("hertz", "Hz hz HZ", "TGMkm", "hertz"),
    ("newton", "N", "Mkmunp", "newton"),
    ("pascal", "Pa pa", "GMkhmu", "pascal"),
    ("joule", "J", "GMkmunpf", "joule"),
    ("watt", "W", "TGMkmunp", "watt"),
    ("coulomb", "C", "munpf", "coulomb"),
    ("volt", "V", "kmun", "volt"),
    ("farad", "F", "munpf", "farad"),
    ("ohm", "Ω ohm ohms Ohm Ohms", "GMkmu", "ohm"),
    ("siemens", "S", "dmunp", "siemens"),
    ("weber", "Wb", "mu", "weber"),
    ("tesla", "T", "munp", "tesla"),
    ("henry", "H", "mun", "henry"),
    ("lumen", "lm", "", "lumen"),
    ("lux", "lx", "k", "lux"),
    ("becquerel", "Bq", "GMk", "becquerel"),
    ("curie", "Ci", "mu", "curie"),
    ("gray", "Gy", "kcm", ""),
    ("sievert", "Sv", "mu", "sievert"),
    ("katal", "kat", "un", "katal"),
    ("radian", "rad", "mu", "radian"),
    ("steradian", "sr", "", "steradian"),
    ("degree", "° deg Deg DEG degs", "", "degree"),
    ("arcminute", "arcmin", "", "arcminute"),
    ("arcsecond", "arcsec", "", "arcsecond"),
    ("turn", "rev", "", "revolution"),
    ("revolutions_per_minute", "rpm RPM", "", ""),
    ("degree_Celsius", "degC", "", ""),
    ("degree_Fahrenheit", "degF", "", ""),
    ("degree_Rankine", "degR", "", ""),
    ("delta_degree_Celsius", "delta_degC", "", ""),
    ("delta_degree_Fahrenheit", "delta_degF", "", ""),
    ("minute", "min mins Min MIN", "", "minute"),
    ("hour", "h hr hrs Hr", "", "hour"),
    ("day", "d", "", "day"),
    ("week", "wk wks", "", "week"),
    ("month", "", "", "month"),
    ("year", "yr yrs", "GMk", "year"),
    ("liter", "L l", "dcmunpf", "liter litre"),
    ("cubic_centimeter", "cc", "", ""),
    ("hectare", "ha", "", "hectare"),
    ("molar", "M", "munpf", "molar"),
    ("metric_ton", "t", "", "tonne"),
    ("dalton", "Da amu", "Mk", "dalton"),
    ("electron_volt", "eV", "TGMkmu", "electronvolt"),
    ("hartree", "", "", "hartree"),
    ("calorie", "cal", "k", ""),
    ("erg", "erg", "", "erg"),
    ("dyne", "dyn", "", "dyne"),
    ("gauss", "G", "km", "gauss"),
    ("oersted", "Oe", "k", "oersted"),
    ("centipoise", "cP", "", "centipoise"),
    ("centistokes", "cSt", "", "centistokes"),
    ("bar", "bar Bar BAR", "kmu", "bar"),
    ("standard_atmosphere", "atm", "", "atmosphere"),
    ("torr", "Torr torr", "m", "torr"),
    ("millimeter_Hg", "mmHg", "", ""),
    ("centimeter_Hg", "cmHg", "", ""),
    ("inch_Hg", "inHg", "", ""),
    ("millimeter_H2O", "mmH2O", "", ""),
    ("centimeter_H2O", "cmH2O", "", ""),
    ("pound_force_per_square_inch", "psi psia PSI", "", ""),
    ("kip_per_square_inch", "ksi", "", ""),
    ("angstrom", "Å", "", "angstrom ångström"),
    ("micrometer", "", "", "micron"),
    ("astronomical_unit", "", "", "astronomical_unit"),
    ("light_year", "ly", "", ""),
    ("parsec", "pc", "GMk", "parsec"),
    ("inch", "in", "", "inch inches"),
    ("foot", "ft", "", "foot feet"),
    ("yard", "yd", "", "yard"),
    ("mile", "mi", "", "mile"),
    ("mile_per_hour", "mph MPH", "", ""),
    ("kilometer_per_hour", "kph kmph", "", ""),
    ("knot", "", "", "knot"),
    ("pound", "lb lbs lbm", "", ""),
    ("force_pound", "lbf", "", ""),
    ("force_gram", "gf", "", ""),
    ("force_kilogram", "kgf", "", ""),
    ("standard_gravity", "", "", "standard_gravity"),
    ("british_thermal_unit", "Btu BTU", "", ""),
    ("percent", "% pct", "", "percent"),
    ("ppm", "ppm", "", ""),
    ("count", "cts", "", "count"),
    ("counts_per_second", "cps", "", ""),
)

# Case-sensitive. The micro prefix is `u`, to which the parser normalises both Greek letters.
UNIT_SYMBOLS = {
    prefix + symbol: _PREFIX_NAMES.get(prefix, "") + name
    for name, symbols, prefixes, _ in _UNIT_TABLE
    for symbol in symbols.split()
    for prefix in ("", *prefixes)
}

# Lower case, singular and plural.
UNIT_WORDS = {
    _PREFIX_NAMES.get(prefix, "") + word + plural: _PREFIX_NAMES.get(prefix, "") + name
    for name, _, prefixes, words in _UNIT_TABLE
    for word in words.split()
    for prefix in ("", *prefixes)
    for plural in ("", "s")
}

# Units that have no linear conversion to SI: logarithmic, arbitrary, or dependent on a substance or a convention.
NON_CONVERTIBLE_UNIT = re.compile(
    r"""dB[A-Za-z]{0,3}(\ ?SPL)? | Np | pH | mag | dex | m?OD\d* | (?i:abs|absorbance|decibels?)
    | (?i:m?a\.?\ ?u\.?|arb\.?(\ ?units?|\ ?u\.?)?|arbitrary(\ units?)?) | R[FLI]?U | [mk]?I?U | CFU | PFU | NTU | PSU
    | %\ ?(RH|rh|T|[wv]/[wv]|wt|vol|mol|at) | (RH|rh|wt|vol|mol|at)\.?\ ?% | pp[bt]v? | ppmv | ‰ | ue | uε | microstrain
    | cells? | copies | events | photons | particles | molecules | individuals | people | cycles | steps | [kM]?bp
    | [bcd]pm | px | pixels? | ADU | LSB | bits? | bytes? | [kMGT]i?B | psig | barg | gal | gallons? | oz | hp | tons?
    | m?Eq | m?Osm | sccm | USD | EUR | GBP | [$€£¥]""",
    re.VERBOSE,
)
