package twoway

import (
	"github.com/laufwerk/laufwerk/shared/connector"
	"github.com/laufwerk/laufwerk/shared/fault"
)

// decide settles the conflicts between the twins if somebody has said who wins, and returns that job.
// A person's pick holds only for the values that they were shown.
func (v *visit) decide() (winner string) {
	for _, m := range []merge{v.merge, v.reversed()} {
		if conflict := m.conflict(); conflict != "" && winner == "" {
			if winner = v.own.job.Winner(); m.from.Winner != "" && m.from.Conflict == conflict {
				winner = m.from.Winner
			}
		}
	}
	switch winner {
	case v.own.job.ID:
		v.prevail()
	case v.opposite.job.ID:
		v.reversed().prevail()
	}
	return winner
}

// lostTo is why a record is skipped whose conflict the other job wins.
func lostTo(winner string) string { return "in conflict, and " + winner + " wins" }

// conclude stores the halves, and returns the conflict that is left as the record's fault.
func (v *visit) conclude() error {
	conflict := v.conflict()
	if conflict != v.from.Conflict {
		v.from.Conflict, v.from.Winner = conflict, ""
	}
	if conflict == "" {
		return v.save()
	}
	if err := v.saveWith(nil); err != nil {
		return err
	}
	v.item.Conflict = conflict
	return connector.Errorf(connector.Refused, "conflict: %s", v.describe())
}

// describe says what each job's source has. Its gist has no values.
func (v *visit) describe() fault.Text {
	m, editor, other := v.merge, v.own, v.opposite
	if m.from.record == nil {
		m, editor, other = m.reversed(), other, editor
	}
	_, contested := m.split()
	const room, fewest = 1400, 30
	width := max(room/(2*len(contested)), fewest)
	var text fault.Text
	for i, name := range contested {
		if i > 0 {
			text = fault.Textf("%s; ", text)
		}
		ours, theirs := excerpts(string(encode(m.from.mapped[name])), string(encode(m.to.record[name])), width)
		if text = fault.Textf("%s%s is %s for %s", text, name, ours, editor.name()); m.to.record != nil {
			text = fault.Textf("%s and %s for %s", text, theirs, other.name())
		}
	}
	if m.to.record == nil {
		return fault.Textf("the record is deleted for %s, but %s", other.name(), text)
	}
	return text
}

// excerpts cuts two texts to a width, so that both show where they begin to differ.
func excerpts(a, b string, width int) (string, string) {
	x, y := []rune(a), []rune(b)
	same := 0
	for same < min(len(x), len(y)) && x[same] == y[same] {
		same++
	}
	cut := func(text []rune) string {
		if skipped := same - width/4; skipped > 0 && max(len(x), len(y)) > width {
			text = append([]rune("…"), text[skipped:]...)
		}
		if len(text) > width {
			return string(text[:width]) + "…"
		}
		return string(text)
	}
	return cut(x), cut(y)
}
