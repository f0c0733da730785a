package move

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Window is the times of the week at which pods may be evicted. Its zero value is always open.
type Window struct {
	// days has a bit for each weekday on which it opens. from and to are minutes of the day.
	days     uint8
	from, to int
	zone     *time.Location
}

var weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

// ParseWindow reads "[DAYS] HH:MM-HH:MM [ZONE]", such as "Mon-Thu 22:00-06:00 Europe/Berlin". The
// zone is UTC unless it is given. A window that passes midnight belongs to the day on which it opens.
func ParseWindow(text string) (Window, error) {
	words := strings.Fields(text)
	if len(words) == 0 {
		return Window{}, nil
	}
	malformed := fmt.Errorf("%.100q is not a window such as \"Mon-Thu 22:00-06:00 Europe/Berlin\"", text)
	at := slices.IndexFunc(words, func(word string) bool { return strings.Contains(word, ":") })
	if at < 0 || at > 1 || len(words) > at+2 {
		return Window{}, malformed
	}
	w := Window{days: 1<<7 - 1, zone: time.UTC}
	if at == 1 {
		w.days = parseDays(words[0])
	}
	from, to, _ := strings.Cut(words[at], "-")
	w.from = parseClock(from)
	w.to = parseClock(to)
	if w.days == 0 || w.from < 0 || w.to < 0 || w.from == w.to {
		return Window{}, malformed
	}
	if len(words) == at+1 {
		return w, nil
	}
	var err error
	w.zone, err = time.LoadLocation(words[at+1])
	return w, err
}

// parseDays gives 0 for text that is not days and ranges of days, between commas.
func parseDays(text string) (days uint8) {
	for part := range strings.SplitSeq(strings.ToLower(text), ",") {
		first, last, _ := strings.Cut(part, "-")
		day := slices.Index(weekdays, first)
		end := slices.Index(weekdays, cmp.Or(last, first))
		if day < 0 || end < 0 {
			return 0
		}
		days |= 1 << day
		for day != end {
			day = (day + 1) % 7
			days |= 1 << day
		}
	}
	return days
}

// parseClock gives -1 for text that is no time of day.
func parseClock(text string) (minutes int) {
	if text == "24:00" {
		return 24 * 60
	}
	t, err := time.Parse("15:04", text)
	if err != nil {
		return -1
	}
	return t.Hour()*60 + t.Minute()
}

// Open reports whether the time is in the window.
func (w Window) Open(at time.Time) bool {
	if w.zone == nil {
		return true
	}
	at = at.In(w.zone)
	minute := at.Hour()*60 + at.Minute()
	opensToday := w.days&(1<<at.Weekday()) != 0
	if w.from < w.to {
		return opensToday && minute >= w.from && minute < w.to
	}
	openedYesterday := w.days&(1<<((at.Weekday()+6)%7)) != 0
	if minute >= w.from {
		return opensToday
	}
	return openedYesterday && minute < w.to
}
