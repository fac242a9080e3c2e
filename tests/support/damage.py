"""Text that has been cut short, changed in places, or lost."""

from hypothesis import strategies as st

PIECES = st.sampled_from([b"", b",", b"\n", b"-", b".", b"0", b"7", b'"', b"e9", b"9" * 19]) | st.binary(
    max_size=3
)


@st.composite
def damaged(draw, text):
    content = text.encode()
    for at, width, piece in draw(
        st.lists(st.tuples(st.integers(0, len(text)), st.integers(0, 9), PIECES), max_size=2)
    ):
        content = content[:at] + piece + content[at + width :]
    return draw(
        st.sampled_from([content, content, content, None, content[: draw(st.integers(0, len(text)))]])
    )
