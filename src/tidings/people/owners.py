"""Adding up every source's aliases into one answer to "whose address is this?"."""

from collections import defaultdict
from collections.abc import Collection

from tidings.people.addresses import is_personal

Spelling = tuple[str, str]  # an address, and the name that must go with it; an empty name stands for any


def owners_of(aliases: Collection[tuple[str, str, str]]) -> dict[Spelling, str]:
    """Each spelling's owner, named by one address, from aliases as (address, name, proper address).

    The answer depends on the aliases alone, not on the order in which sources declared them.
    """
    claims: defaultdict[str, set[str]] = defaultdict(set)
    for address, _, proper in aliases:
        claims[address].add(proper)
    for_any_name = {address for address, name, _ in aliases if not name}
    # An address goes with its alias unless it is everybody's, or is given to different people by name.
    whole = {
        address
        for address, propers in claims.items()
        if is_personal(address) and (address in for_any_name or len(propers) == 1)
    }

    leader: dict[str, str] = {}

    def find(address: str) -> str:
        while (above := leader.get(address, address)) != address:
            leader[address] = leader.get(above, above)
            address = above
        return address

    def rank(address: str) -> tuple[bool, str]:
        return bool(claims.get(address, set()) - {address}), address  # a proper address leads its aliases

    for address, name, proper in aliases:
        if address in whole and is_personal(proper) and not (name and address in for_any_name):
            first, second = sorted((find(address), find(proper)), key=rank)
            leader[second] = first

    owners = {(address, ""): find(address) for address in list(leader) if find(address) != address}
    for address, name, proper in sorted(aliases):
        if is_personal(proper) and (name or not is_personal(address)):
            owners[address, name] = find(proper)
    return owners
