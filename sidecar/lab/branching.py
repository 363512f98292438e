"""Lets an experiment go on from a point in a server's history without changing it."""

from sidecar.knowledge import Book, Knowledge


def branched(known: Knowledge, without: str | None = None) -> Knowledge:
    """A copy of the books alone, less all that they hold on `without`."""
    knowledge = Knowledge()
    for name, book in known.books.items():
        knowledge.books[name] = Book()
        knowledge.books[name].states.update(item for item in book.states.items() if without not in item[0])
    return knowledge
