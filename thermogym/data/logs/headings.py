"""The unit that a heading states. One that can't be used is found too, so that it is never dropped."""

import re

from thermogym.data.roles import ROLES, RUN_TIME_S, TEMPERATURE, find_unit

_SYMBOL = (
    r"(?:[kmg]?(?:wh?|j|va(?:rh?|h)?|cal)s?|(?:k|m|mm)?btu[hs]?|[kmh]?pa|m?bar|k?hz|[mk][av]|m?ah|mbh|b?hp|therms?"
    r"|tons?|tr|(?:kilo|mega|milli)?(?:watt|joule|calorie|amp|ampere|volt)s?|horsepower|rankine|reaumur|psi[ag]?"
    r"|(?:in|mm)\.? ?(?:hg|h2o|wc|wg)|atm|cf[mh]|gp[mh]|lp[ms]|rp[ms]|mph|ppm|lu?x|lbs?|kg|m3|ft3|gal|ms|secs?"
    r"|seconds?|minutes?|hours?|hrs?|percent|%(?: ?rh)?|celsius|fahrenheit|kelvin|(?:°|deg ?)\s?[cfkr])"
)
_UNIT = re.compile(
    r"(?:x? ?(?:0[.,]0*1|10+) ?|deci|centi)?"  # as in 0.1 °C
    rf"(?:{_SYMBOL}(?:[-*·. ](?:{_SYMBOL}|[hs]|min|m-2))?|(?:{_SYMBOL}|[glm]|km|ft)\s?/[\w /^()-]+)"
    r"|[^/\d]+/\s?[km]wh"
)
# Outside brackets, most symbols are also words or initials.
_WORD = re.compile(r"[km]?(wh|j)s?/.*|.+/[km]wh|[kmg](whs?|j)|wh|k?va(rh?|h)?|m[wa]|hp|mbh|kcal|k?btu|amps|volts|w/m2")
_BEFORE_A_LETTER = r"temp|temperature|point|deg|degrees|power|time|energy|heating|cooling|runtime"
_PREFIXES = {"kilo": "k", "mega": "M", "milli": "m"}


def looks_like_unit(text: str) -> bool:
    """Whether this is the symbol or name of some unit, and no remark.

    >>> [looks_like_unit(text) for text in ("kcal/h", "hp", "°R", "0.1 °C", "door", "L1", "TimeStep", "max")]
    [True, True, True, True, False, False, False, False]
    """
    return bool(_UNIT.fullmatch(text.casefold().strip()))


def units_in_heading(role: str, heading: str) -> set[str]:
    """In brackets, or as a word: "Power (kW)", "Temp, °F", "Temperature_Fahrenheit", "temp_f" or "energyWh"."""
    heading = _in_words(heading)
    if re.search(r"(?i)/\s*[km]Wh|per[ _][km]Wh", heading) is None and role == "price":
        heading = re.sub(r"(?i)[ _]([km]Wh)", r" /\1", heading)
    brackets = re.findall(r"(?<=[(\[])[^()\[\]]+|(?<![\d(\[])(?<!\d )°\s?[CFcf]\b", heading)
    bracketed = {part.strip() for text in brackets for part in re.split(r",\s|;", text)}
    heading = re.sub(r"(?i)[ _]per[ _]|\s*/\s*(?=[km]Wh)", "/", heading)
    words = {word for word in re.split(r"[\s_,;:.()\[\]]+", heading) if len(word) > 1 or word == "%"}
    remarks = {"level", "fraction"} | (set() if role == "time" or re.search("(?i)run|time", heading) else {"min"})
    words = {word for word in words if word.casefold() not in remarks}
    # After any other word, a lone letter may tell probes or phases apart.
    words.update(re.findall(rf"(?i)(?:{_BEFORE_A_LETTER})[\s_,]+([fwshj])$", heading))
    words.update(re.findall(r"(?i)(?:temp|tmp|dwp|temperature|point|deg|degrees|power|time)([fwsh])$", heading))

    def fitting(spellings: set[str]) -> set[str]:
        found = {text for text in spellings if find_unit(role, text)}
        # In "Heating, 15 min (kWh)" the minutes are the rows' step.
        return {text for text in found if find_unit(role, text) not in RUN_TIME_S} or found

    if role == "time":
        return fitting(bracketed) or fitting(words)
    is_temperature = ROLES[role].quantity is TEMPERATURE
    if is_temperature:  # a heat pump, a return and a thermistor
        bracketed = {text for text in bracketed if text.casefold() not in ("hp", "tr", "therm")}
    letters = "v" if is_temperature else "[acfkvsh]"  # "Probe (A)" is no current
    return (
        fitting(bracketed)
        or {text for text in bracketed if looks_like_unit(text)}
        or fitting(words)
        or {text for text in bracketed if re.fullmatch(letters, text.casefold())}
        or {word for word in words if not is_temperature and _WORD.fullmatch(word.casefold())}
    )


def _in_words(heading: str) -> str:
    """Set a unit apart from the word that it is joined to, and shorten a watt-hour that is spelt out.

    >>> [_in_words(text).split() for text in ("powerkW", "outsideF", "probeF", "KilowattHours", "coolingSeconds")]
    [['power', 'kW'], ['outside', '°F'], ['probeF'], ['kWh'], ['cooling', 'Seconds']]
    """
    spelt = r"(?i)(?:(kilo|mega|milli)[ _-]?)?watt[ _-]?h(?:ou)?rs?"
    heading = re.sub(spelt, lambda unit: f" {_PREFIXES.get(str(unit[1]).lower(), '')}Wh", heading)
    heading = re.sub(r"(?i)(power|energy|usage|consumption)([km]?wh?)(?![a-z])", r"\1 \2", heading)
    heading = re.sub(r"(?<=[a-z]{3})(?i:(?<!probe)(?<!sensor)(?<!channel))F$", " °F", heading)
    return re.sub(r"(?<=[a-z]{3})(?!(?<=[km])[WJ])(?=[A-Z]\w)", " ", heading)
