package policy

import (
	"regexp"
	"strconv"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/internal/yamlfile"
)

// ParsePriorities reads, for [expander.Priority], the "priorities" text of the
// autoscaler's ConfigMap, or the whole ConfigMap.
func ParsePriorities(text []byte) (map[int][]string, error) {
	root, err := yamlfile.Parse("priorities", text)
	if err != nil {
		return nil, err
	}
	return readPriorities(root)
}

func (b builder) priority(settings yamlfile.Node) (expander.Step, error) {
	if source := settings.Get("source"); !source.Empty() {
		if _, err := settings.Fields("source"); err != nil {
			return expander.Step{}, err
		}
		var err error
		if settings, err = b.parse(b.resolve(source.String())); err != nil {
			return expander.Step{}, source.Wrap(err)
		}
	}
	priorities, err := readPriorities(settings)
	if err != nil {
		return expander.Step{}, err
	}
	step, err := expander.Priority(priorities)
	return step, settings.Wrap(err)
}

func readPriorities(n yamlfile.Node) (map[int][]string, error) {
	if n.Get("kind").String() == "ConfigMap" {
		n = n.Get("data").Get("priorities")
	} else if inner := n.Get("priorities"); !inner.Empty() {
		if _, err := n.Fields("priorities"); err != nil {
			return nil, err
		}
		n = inner
	}
	if n.IsText() {
		var err error
		if n, err = n.Embedded(); err != nil {
			return nil, err
		}
	}
	pairs, err := n.Pairs()
	if err != nil || len(pairs) == 0 {
		return nil, n.Errorf("priority needs {source: FILE}, or distinct numbers that each have a list of patterns")
	}
	priorities := map[int][]string{}
	for _, pair := range pairs {
		number, err := strconv.ParseInt(pair.Key.String(), 0, 0)
		if err != nil {
			return nil, pair.Key.Errorf("priority %.40q is not a whole number", pair.Key)
		}
		items, err := pair.Value.Items()
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			pattern, err := item.Text("a pattern")
			if err != nil {
				return nil, err
			}
			if _, err := regexp.Compile(pattern); err != nil {
				return nil, item.Wrap(err)
			}
			priorities[int(number)] = append(priorities[int(number)], pattern)
		}
	}
	return priorities, nil
}
