import uuid


def ask(seen, verb, server="_fleet", **request):
    """The first response."""
    request = {"transaction": uuid.uuid4().hex} | request
    topic = f"sidecar/{server}/response/{verb}"

    def mine(response):
        return response["transaction"] == request["transaction"]

    before = len(seen.on(topic, mine))
    seen.publish(f"sidecar/{server}/request/{verb}", request)
    return seen.wait(topic, mine, count=before + 1)[before].payload
