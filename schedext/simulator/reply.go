package simulator

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	v1 "k8s.io/api/core/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/kubemoor/kubemoor/internal/files/jsonscan"
)

const (
	maxNodes = 100_000
	// maxParts bounds the JSON objects in one node or pod.
	maxParts = 100_000
	// maxText bounds a reason or error from an extender.
	maxText = 4 << 10
)

// wireNode is a node as extenders see it. Results share it, so a thousand replies hold each node once.
type wireNode struct {
	name         string
	quoted, json []byte
	// node is the simulator's own, and nil for one that it does not have.
	node *node
	// echo is the last other form in which the node came back.
	echo *wireNode
}

// replyReader scans replies. Decoding them would take most of the time of a run.
type replyReader struct {
	// known has the nodes by name. A reader that learns adds the others.
	known  map[string]*wireNode
	learns bool
}

func (r replyReader) named(name []byte) *wireNode {
	n := r.known[string(name)]
	if n == nil {
		if n = (&wireNode{name: clip(string(name))}); r.learns {
			if len(r.known) >= maxNodes {
				clear(r.known)
			}
			r.known[n.name] = n
		}
	}
	return n
}

func clip(text string) string {
	if len(text) > maxText {
		return string(bytes.ToValidUTF8([]byte(text[:maxText]), nil)) + "…"
	}
	return text
}

// each is Scanner.Array for a list with an entry for each node. It reports whether there was a list.
func each(s *jsonscan.Scanner, element func()) bool {
	if s.Null() {
		return false
	}
	count := 0
	s.Array(func() {
		if count++; count > maxNodes {
			s.Fail(fmt.Errorf("a list has more than %d entries", maxNodes))
			return
		}
		element()
	})
	return true
}

func members(s *jsonscan.Scanner, member func(key []byte)) bool {
	if s.Null() {
		return false
	}
	s.Object(member)
	return true
}

// cursor finds a reply's nodes without a look-up, as long as they keep the order in which they were offered.
type cursor struct {
	replyReader
	rest []*wireNode
}

func (c *cursor) next(s *jsonscan.Scanner, form func(*wireNode) []byte) *wireNode {
	for i, n := range c.rest {
		if s.Accept(form(n)) {
			c.rest = c.rest[i+1:]
			return n
		}
	}
	c.rest = nil
	return nil
}

func (c *cursor) name(s *jsonscan.Scanner) *wireNode {
	if n := c.next(s, func(n *wireNode) []byte { return n.quoted }); n != nil {
		return n
	}
	return c.named(s.TextOrNull())
}

func (c *cursor) object(s *jsonscan.Scanner) *wireNode {
	if n := c.next(s, func(n *wireNode) []byte { return n.json }); n != nil {
		return n
	}
	var name []byte
	data := s.Span(func() {
		s.Member("metadata", func() {
			s.Member("name", func() {
				name = bytes.Clone(s.TextOrNull())
			})
		})
	})
	n := c.named(name)
	if s.Err() != nil || bytes.Equal(n.json, data) {
		return n
	}
	if n.echo == nil || !bytes.Equal(n.echo.json, data) {
		if err := jsonscan.Decode(data, maxParts, new(v1.Node)); err != nil {
			s.Fail(err)
		}
		n.echo = &wireNode{name: n.name, quoted: n.quoted, json: bytes.Clone(data), node: n.node}
	}
	return n.echo
}

// read fills in the call from its reply, and returns the nodes that a filter passed or a prioritizer scored.
// Like the scheduler, it ignores the case of keys and whatever follows the first value.
func (r replyReader) read(c *Call, reply []byte, offered []*wireNode, namesOnly bool) (nodes []*wireNode, err error) {
	s, read := jsonscan.New(reply), *c
	switch c.Verb {
	case Filter:
		nodes = r.readFilter(&read, s, offered, namesOnly)
	case Prioritize:
		nodes = r.readScores(&read, s, offered)
	default:
		var result struct {
			extenderv1.ExtenderPreemptionResult
			extenderv1.ExtenderBindingResult
		}
		if data := s.Span(s.Skip); s.Err() == nil {
			if err := jsonscan.Decode(data, 10*maxParts, &result); err != nil {
				s.Fail(err)
			}
		}
		if c.Verb == Bind {
			read.shape.Error = clip(result.Error)
		} else {
			read.Victims, read.shape.List = result.NodeNameToMetaVictims, result.NodeNameToMetaVictims != nil
		}
	}
	if s.Err() != nil {
		return nil, fmt.Errorf("the reply is unreadable: %w", s.Err())
	}
	read.shape.Replied = true
	if *c = read; c.shape.Error != "" {
		return nil, errors.New(c.shape.Error)
	}
	return nodes, nil
}

func (r replyReader) readFilter(c *Call, s *jsonscan.Scanner, offered []*wireNode, namesOnly bool) (passed []*wireNode) {
	var reason string
	var quoted []byte // the last reason, which most nodes share
	refusals := func(unresolvable bool) bool {
		rest := offered
		return members(s, func(key []byte) {
			for len(rest) > 0 && rest[0].name != string(key) {
				rest = rest[1:]
			}
			var name string
			if len(rest) > 0 {
				name, rest = rest[0].name, rest[1:]
			} else {
				name = r.named(key).name
			}
			if !s.Accept(quoted) {
				quoted = s.Span(func() { reason = clip(string(s.TextOrNull())) })
			}
			if c.Refused == nil {
				c.Refused = make([]Refusal, 0, max(0, len(offered)-len(passed)-len(c.objects)))
			}
			if c.Refused = append(c.Refused, Refusal{name, reason, unresolvable}); len(c.Refused) > 2*maxNodes {
				s.Fail(fmt.Errorf("more than %d nodes are refused", maxNodes))
			}
		})
	}
	members(s, func(key []byte) {
		switch at := (cursor{r, offered}); {
		case jsonscan.Is(key, "Nodes"):
			c.shape.Nodes = s.Member("items", func() {
				c.objects = nil
				c.shape.List = each(s, func() { c.objects = append(c.objects, at.object(s)) })
			})
		case jsonscan.Is(key, "NodeNames"):
			passed = make([]*wireNode, 0, len(offered))
			c.shape.Names = each(s, func() { passed = append(passed, at.name(s)) })
		case jsonscan.Is(key, "FailedNodes"):
			c.shape.Failed = refusals(false)
		case jsonscan.Is(key, "FailedAndUnresolvableNodes"):
			c.shape.Unresolvable = refusals(true)
		case jsonscan.Is(key, "Error"):
			c.shape.Error = clip(string(s.TextOrNull()))
		default:
			s.Skip()
		}
	})
	if !namesOnly && c.shape.Names && !c.shape.Nodes {
		c.Error = "NodeNames is ignored under nodeCacheCapable: false, so no node passed"
		c.Passed = namesOf(passed)
		return nil
	}
	if !namesOnly || !c.shape.Names {
		passed = c.objects
	}
	c.Passed = namesOf(passed)
	return passed
}

func namesOf(nodes []*wireNode) []string {
	if len(nodes) == 0 {
		return nil
	}
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.name
	}
	return names
}

func (r replyReader) readScores(c *Call, s *jsonscan.Scanner, offered []*wireNode) []*wireNode {
	at, scored, nobody := cursor{r, offered}, make([]*wireNode, 0, len(offered)), new(wireNode)
	c.Scores = make([]Score, 0, len(offered))
	var n *wireNode
	var score int64
	member := func(key []byte) {
		switch {
		case string(key) == "Host" || jsonscan.Is(key, "Host"):
			n = at.name(s)
		case string(key) != "Score" && !jsonscan.Is(key, "Score"):
			s.Skip()
		case !s.Null():
			var err error
			if score, err = strconv.ParseInt(string(s.Span(s.Skip)), 10, 64); err != nil {
				s.Fail(errors.New("a Score is not a whole number"))
			}
		}
	}
	// usual takes an entry as encoding/json writes it, if it has the lowest or the highest score.
	var guess []byte
	usual := func(next *wireNode) bool {
		guess = append(append(append(guess[:0], `{"Host":`...), next.quoted...), `,"Score":0}`...)
		if score = 0; s.Accept(guess) {
			return true
		}
		score, guess = 10, append(guess[:len(guess)-2], "10}"...)
		return s.Accept(guess)
	}
	c.shape.List = each(s, func() {
		if len(at.rest) > 0 && usual(at.rest[0]) {
			n, at.rest = at.rest[0], at.rest[1:]
		} else {
			n, score = nobody, 0
			members(s, member)
		}
		scored, c.Scores = append(scored, n), append(c.Scores, Score{n.name, score})
	})
	return scored
}

// request is the body of a filter or prioritize call.
func request(pod json.RawMessage, nodes []*wireNode, namesOnly bool) []byte {
	form, before, after := func(n *wireNode) []byte { return n.json }, `,"Nodes":{"metadata":{},"items":[`, `]},"NodeNames":null}`
	if namesOnly {
		form, before, after = func(n *wireNode) []byte { return n.quoted }, `,"Nodes":null,"NodeNames":[`, `]}`
	}
	size := len(pod) + 100
	for _, n := range nodes {
		size += len(form(n)) + 1
	}
	body := append(append(append(make([]byte, 0, size), `{"Pod":`...), pod...), before...)
	for i, n := range nodes {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, form(n)...)
	}
	return append(body, after...)
}
