"""Call of Duty's games_mp.log, from the first game to Modern Warfare 3."""

import re
from functools import partial

import msgspec

from sidecar import events
from sidecar.dialects import cod_terms as terms
from sidecar.dialects import idtech, text
from sidecar.dialects.idtech import MAX_RAW_NAME, MERGED, SLOTS, Handler, IdTech, Scope, Seat, Time

_CLAIM = re.compile(rb"(?:[JQKD]|Weapon|say|sayteam);[\w-]{0,64};\d{1,3};")
_GUID = re.compile(rb"[\w-]{0,64}")
_SLOT = re.compile(rb"-1|\d{1,4}")
_TEST_CLIENT = re.compile(rb"bot\d{1,3}")
_IGNORED = b"A; W; L; T; AD; VD; FT; FR; FC; BP; BD; RC; RD; SR_ENDGAME; ScriptError;".split()  # noqa: SIM905
_FIELDS = 12  # guid, slot, team and name of the victim, the same of the attacker, weapon, damage, means, part
_MAX_FIELDS = 96
_LONGEST_NAME = 32


class _Memory(idtech.Memory):
    long_guids: bool = False
    guids: dict[int, bytes] = {}


class CallOfDuty(IdTech):
    name = "cod"
    _memory: _Memory

    def __init__(self, out: list[events.Event], state: bytes | None = None) -> None:
        handlers: dict[bytes, Handler] = {
            b"InitGame:": self._init_game,
            b"ExitLevel:": self._exit_level,
            b"ShutdownGame:": self._shutdown_game,
            b"J;": self._joined,
            b"Q;": self._left,
            b"JT;": self._joined_team,
            b"K;": partial(self._fight, events.Kill),
            b"D;": partial(self._fight, events.Hurt),
            b"Weapon;": self._weapon,
            b"say;": partial(self._chat, "all"),
            b"sayteam;": partial(self._chat, "team"),
            b"tell;": partial(self._chat, "private"),
        }
        memory = msgspec.msgpack.decode(state, type=_Memory) if state else _Memory()
        super().__init__(out, memory, dict.fromkeys(_IGNORED, idtech.ignore) | handlers)

    @classmethod
    def opens(cls, line: bytes) -> bool:
        return idtech.is_call_of_duty(idtech.init_game(line) or {})

    @classmethod
    def claims(cls, line: bytes) -> bool:
        return _CLAIM.match(b"".join(idtech.keyword_and_rest(line))) is not None

    def _guess_game(self) -> str:
        return "cod4" if self._memory.long_guids or self._memory.mode in ("sab", "dom") else "cod2"

    # The match

    def _init_game(self, t: Time, rest: bytes) -> bool:
        settings = idtech.server_settings(rest)
        gametype = settings.get(b"g_gametype", b"")
        if not settings or (gametype.isdigit() and not idtech.is_call_of_duty(settings)):
            return False
        memory = self._memory
        level = text.label(settings.get(b"mapname", b""))
        mode, teams = terms.mode_of(gametype)
        restarted = t is not None and memory.t is not None and t < memory.t
        same = memory.phase == "playing" and (level, mode) == (memory.map, memory.mode)
        if same and terms.has_rounds(mode) and not restarted:
            self._emit(events.RoundStart(t))
            return True
        self.close()
        memory.game = terms.game_of(settings) or memory.game
        memory.map, memory.mode, memory.teams = level, mode, teams
        self._start_match(t, settings.get(b"g_timestamp", b""))
        return True

    def _exit_level(self, t: Time, rest: bytes) -> bool:
        if rest.strip() != b"executed":
            return False
        self._end_match(t)
        return True

    def _shutdown_game(self, t: Time, rest: bytes) -> bool:
        if rest.strip():
            return False
        if self._memory.phase != "playing" or not terms.has_rounds(self._memory.mode):
            self._shut_down(t)
        return True

    # Who is in which slot

    def _identify(self, t: Time, slot: int, guid: bytes, raw: bytes, side: bytes = b"") -> None:
        """Every line names its players, which is how renames and silent changes of hands come to light."""
        memory = self._memory
        team = terms.TEAMS.get(side)
        if memory.teams is False and team != events.SPECTATOR:
            team = None  # free-for-all players still wear a side's uniform
        seat = self._seats.get(slot)
        if seat is None or not seat.joined or raw != seat.raw or guid != memory.guids.get(slot):
            name, account = terms.player_name(raw), text.account(guid)
            memory.guids[slot] = guid[: text.MAX_LABEL]
            # Without an account, a new name cannot be told from a new person, and joining two is the worse error.
            if seat and seat.joined and account in (seat.account, None) and (account or name == seat.name):
                self._rename(t, slot, seat, raw, name)
            else:
                bot = guid.startswith(b"bot") or (not account and _TEST_CLIENT.fullmatch(raw) is not None)
                memory.long_guids = memory.long_guids or len(guid) > 16
                seat = Seat(raw, name, None if bot else account, team, bot)
                self._join(t, slot, seat)
        if team != seat.team and (team or (side and seat.team == events.SPECTATOR)):
            self._change_team(t, slot, seat, team)

    def _joined(self, t: Time, rest: bytes) -> bool:
        fields = rest.split(b";", 2)
        if len(fields) != 3 or (slot := SLOTS.get(fields[1])) is None:
            return False
        guid, _, raw = fields
        if len(raw) > MAX_RAW_NAME or (len(raw) > _LONGEST_NAME and MERGED.search(raw)):
            return False
        if (seat := self._seats.get(slot)) and raw != seat.raw:
            self._quit(t, slot)  # with shared keys, the same GUID does not make it the same person
        self._identify(t, slot, guid, raw)
        return True

    def _left(self, t: Time, rest: bytes) -> bool:
        fields = rest.split(b";", 2)
        if len(fields) != 3 or (slot := SLOTS.get(fields[1])) is None:
            return False
        self._quit(t, slot)
        return True

    def _joined_team(self, t: Time, rest: bytes) -> bool:
        fields = rest.removesuffix(b";").split(b";", 3)
        if len(fields) != 4 or (slot := SLOTS.get(fields[1])) is None or self._garbled(slot, fields[3]):
            return False
        self._identify(t, slot, fields[0], fields[3], fields[2])
        return True

    def _sits(self, slot: int | None, raw: bytes) -> bool:
        seat = self._seats.get(-1 if slot is None else slot)
        return seat is not None and seat.raw == raw

    def _garbled(self, slot: int | None, raw: bytes) -> bool:
        """Whether what stands in a name's place is the wreck of two lines."""
        return len(raw) > MAX_RAW_NAME or (MERGED.search(raw) is not None and not self._sits(slot, raw))

    # What players do

    def _fight(self, kind: type[events.Fight], t: Time, rest: bytes) -> bool:
        fields = rest.split(b";", _MAX_FIELDS)
        if len(fields) != _FIELDS or len(rest) > MAX_RAW_NAME:
            fields = self._regroup(fields)
        if not fields or not fields[10].startswith(b"MOD_"):
            return False
        guid, number, side, raw, by_guid, by_number, by_side, by_raw, weapon, amount, means, part = fields[
            :12
        ]
        victim, attacker = SLOTS.get(number), SLOTS.get(by_number)
        if victim is None or (attacker is None and not _SLOT.fullmatch(by_number)):
            return victim is None and _SLOT.fullmatch(number) is not None  # a vehicle or a crate
        self._identify(t, victim, guid, raw, side)
        if attacker is None:
            # Self-harm can come with slot -1 and the victim's own name.
            attacker = victim if (by_guid, by_side, by_raw) == (guid, side, raw) and raw else None
        elif attacker != victim:
            self._identify(t, attacker, by_guid, by_raw, by_side)
        damage = text.number(amount)
        if damage is not None and (damage < 0 or means == b"MOD_SUICIDE"):
            damage = None  # a suicide's 100000 is a token
        fight = kind(t, victim, attacker, *terms.blow(weapon, means, part), damage)
        if len(fields) >= _FIELDS + 2:
            fight.victim_position = text.position(fields[12], b",")
            fight.attacker_position = None if attacker is None else text.position(fields[13], b",")
        self._emit(fight)
        return True

    def _regroup(self, fields: list[bytes]) -> list[bytes]:
        """Put a fight's fields in their usual places, when names hold semicolons or a mod adds fields.

        Of several readings, the one that agrees best with the seats wins. With no winner there is no fight.
        """
        means = next((at for at in range(len(fields) - 2, 9, -1) if fields[at].startswith(b"MOD_")), 0)
        tail = fields[means - 2 :]
        if not means or len(fields) > _MAX_FIELDS or any(len(field) > MAX_RAW_NAME for field in tail):
            return []
        victim = SLOTS.get(fields[1])
        readings: dict[int, list[list[bytes]]] = {}
        for at in range(4, means - 5):
            if _GUID.fullmatch(fields[at]) and _SLOT.fullmatch(fields[at + 1]):
                raw, by_raw = b";".join(fields[3:at]), b";".join(fields[at + 3 : means - 2])
                attacker = SLOTS.get(fields[at + 1])
                if not self._garbled(victim, raw) and not self._garbled(attacker, by_raw):
                    agreement = self._sits(victim, raw) + self._sits(attacker, by_raw)
                    reading = [*fields[:3], raw, *fields[at : at + 3], by_raw, *tail]
                    readings.setdefault(agreement, []).append(reading)
        best = readings[max(readings)] if readings else []
        return best[0] if len(best) == 1 else []

    def _weapon(self, t: Time, rest: bytes) -> bool:
        who, _, weapon = rest.rpartition(b";")
        fields = who.split(b";", 2)
        if len(fields) != 3 or (slot := SLOTS.get(fields[1])) is None or not _GUID.fullmatch(weapon):
            return False
        if not weapon or (not self._sits(slot, fields[2]) and self._garbled(slot, fields[2])):
            return False
        self._identify(t, slot, fields[0], fields[2])
        self._emit(events.Pickup(t, slot, terms.weapon(weapon), "weapon"))
        return True

    def _chat(self, scope: Scope, t: Time, rest: bytes) -> bool:
        """Where a name ends and the text begins is uncertain, so chat never seats or renames anyone."""
        fields = rest.split(b";", 2)
        if len(fields) != 3:
            return False
        slot = SLOTS.get(fields[1], -1)
        seat = self._seats.get(slot)
        if seat and seat.joined:
            to = None
            if scope == "private" and fields[2].startswith(seat.raw + b";"):
                addressee = fields[2][len(seat.raw) + 1 :].split(b";", 2)
                to = SLOTS.get(addressee[1]) if len(addressee) == 3 else None
            other = self._seats.get(-1 if to is None else to)
            self._emit(events.Chat(t, slot, scope, to if other and other.joined else None))
        return True
