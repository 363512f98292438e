"""Says what players' addresses add on a log, or would add if they were switched on."""

from collections import Counter, defaultdict

from sidecar.events import Client, Event, Join


class AddressCensus:
    """Counts nicknames and not accounts, since one person often has several of those."""

    def __init__(self) -> None:
        self._names: dict[int, str] = {}
        self._addresses: defaultdict[str, set[str]] = defaultdict(set)

    def note(self, event: Event) -> None:
        if isinstance(event, Join):
            self._names[event.slot] = event.name
        elif isinstance(event, Client) and event.address:
            self._addresses[self._names.get(event.slot, "")].add(event.address)

    def verdict(self, *, switched_on: bool) -> str | None:
        """None if there is nothing to say."""
        if not self._addresses:
            return "on, but this log shows none" if switched_on else None
        users = Counter(address for addresses in self._addresses.values() for address in addresses)
        alone = sum(any(users[each] == 1 for each in addresses) for addresses in self._addresses.values())
        found = f"{alone} of the {len(self._addresses)} nicknames with an address have one that no other uses"
        if switched_on:
            return f"on, as keyed hashes: {found}"
        if not alone:
            return "off, and would add little: every address here is shared, as behind a gateway"
        return f"off; analysis.addresses would recognise players by a keyed hash of theirs: {found}"
