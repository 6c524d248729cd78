"""Results as text and as a chart."""

from xml.sax.saxutils import escape


def heading(result):
    return result["title"] + (f" ({result['workload'].title()})" if result["workload"] else "")


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def as_text(result):
    lines = [_figure_line(figure) for figure in result.get("figures", [])]
    for one in result.get("ours", []):
        memory = f"{one['megabytes']:.0f} MB private" if one["megabytes"] else ""
        lines.append(_time_line(one, memory))
    lines += [_time_line(peer, _ratios(peer, result["ours"])) for peer in result.get("peers", [])]
    return "\n  ".join([f"\n{heading(result)}", *lines])


def _figure_line(figure):
    line = f"{figure['name']:<46}{figure['value']:>10.4g} {figure['unit']}"
    if figure.get("limit") is not None:
        line += f"  (at most {figure['limit']}: {_verdict(figure['value'] <= figure['limit'])})"
    return line


def _time_line(contestant, note):
    if not contestant["runs"]:
        return f"{contestant['name']:<46} not installed"
    spread = f"{duration(min(contestant['runs']))} to {duration(max(contestant['runs']))}"
    return f"{contestant['name']:<46}{duration(contestant['seconds']):>10}  {spread:<20} {note}"


def _ratios(peer, ours):
    """How many times as fast as the peer each of ours is."""
    ratios = [peer["seconds"] / one["seconds"] for one in ours if one["runs"] and peer["runs"]]
    text = ", ".join(f"{ratio:.2f}x" for ratio in ratios)
    if ratios and peer["target"]:
        text += f"  (target {peer['target']:.3g}x: {_verdict(min(ratios) >= peer['target'])})"
    return text


def _verdict(met):
    return "met" if met else "MISSED"


def as_chart(results):
    """Bars for the headline races, each race on its own scale."""
    left, longest, row = 270, 400, 22
    parts, y = [], 6
    for result in (result for result in results if result.get("headline")):
        bars = [(one, "#d98e04") for one in result["ours"][:1] if one["runs"]]
        bars += [(peer, "#9aa4af") for peer in result["peers"] if peer["runs"]]
        y += row
        parts.append(f'<text x="12" y="{y}" font-weight="bold">{escape(heading(result))}</text>')
        slowest = max(one["seconds"] for one, _ in bars)
        for one, colour in bars:
            y += row
            width = max(1, round(longest * one["seconds"] / slowest))
            parts += [
                f'<text x="{left - 8}" y="{y}" text-anchor="end">{escape(one["name"])}</text>',
                f'<rect x="{left}" y="{y - 13}" width="{width}" height="16" fill="{colour}"/>',
                f'<text x="{left + width + 6}" y="{y}">{duration(one["seconds"])}</text>']
        y += 10
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + longest + 80}" height="{y + 6}"'
        ' font-family="sans-serif" font-size="13" fill="#1f2328">',
        '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])
