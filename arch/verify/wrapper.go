package verify

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// wrapper describes a program that only starts another.
type wrapper struct {
	// switches and valued are the options that it takes alone, and with a value. Any other is not plain.
	switches, valued []string
	// operands come before the command, as gosu's user does.
	operands int
}

var wrappers = map[string]wrapper{
	"tini":        {switches: []string{"-s", "-g", "-w", "-v", "-vv", "-vvv", "-sg", "-gs"}, valued: []string{"-p", "-e"}},
	"dumb-init":   {switches: []string{"-c", "--single-child", "-v", "--verbose"}, valued: []string{"-r", "--rewrite"}},
	"catatonit":   {switches: []string{"-g"}},
	"docker-init": {switches: []string{"-s", "-g"}},
	"env":         {},
	"nohup":       {},
	"busybox":     {},
	"nice":        {valued: []string{"-n"}},
	"gosu":        {operands: 1},
	"su-exec":     {operands: 1},
}

// wrapperNamed goes by the name that a program is started under, as busybox does.
func wrapperNamed(name string) (wrapper, bool) {
	base := path.Base(name)
	if strings.HasPrefix(base, "tini-") { // such as tini-static
		base = "tini"
	}
	w, ok := wrappers[base]
	return w, ok
}

// command gives what the wrapper starts, and false if its arguments are not plain.
func (w wrapper) command(args []string) ([]string, bool) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") && args[0] != "--" {
		switch {
		case slices.Contains(w.switches, args[0]):
			args = args[1:]
		case slices.Contains(w.valued, args[0]) && len(args) > 1:
			args = args[2:]
		default:
			return nil, false
		}
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	return skipAssignments(args[min(w.operands, len(args)):])
}

var assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)

// skipAssignments drops the NAME=VALUE words before a command. One that sets PATH is not plain.
func skipAssignments(words []string) ([]string, bool) {
	for len(words) > 0 && assignment.MatchString(words[0]) {
		if strings.HasPrefix(words[0], "PATH=") {
			return nil, false
		}
		words = words[1:]
	}
	return words, true
}

func isShell(name string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "ash", "ksh", "zsh"}, path.Base(strings.TrimPrefix(name, "#!")))
}

var (
	// shellOptions are those that change neither PATH nor the meaning of what follows.
	shellOptions = regexp.MustCompile(`^-[ceuxv]+o?$|^-o$|^--$`)
	// shellSyntax is anything that could make a line more than one simple command.
	shellSyntax = regexp.MustCompile("[;&|<>(){}`\\\\]")
	variable    = regexp.MustCompile(`\$\{(\w+|@)(:?-[\w./:-]*)?\}`)
	// harmless commands are built into the shell, and do not change which program a later line starts.
	harmless = []string{"echo", "printf", "umask", "ulimit", "true", ":"}
)

// shellArguments gives a shell's operands, and whether the first is a command (-c) or a file.
func shellArguments(args []string) (operands []string, inline, plain bool) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		option := args[0]
		if !shellOptions.MatchString(option) {
			return nil, false, false
		}
		inline = inline || strings.Contains(option, "c")
		args = args[1:]
		if strings.HasSuffix(option, "o") && len(args) > 0 { // such as -o pipefail
			args = args[1:]
		}
	}
	return args, inline, true
}

// shellCommand gives the one program that a plain script starts, with its arguments. A script is
// plain if it is harmless lines and then one simple command, which is an exec or the last line.
func shellCommand(text string, args []string) ([]string, bool) {
	var lines []string
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	for i, line := range lines {
		words, ok := simpleWords(line, args)
		switch {
		case !ok:
			return nil, false
		case isHarmless(words):
		case words[0] == "exec":
			return words[1:], len(words) > 1
		default:
			return words, i == len(lines)-1
		}
	}
	return nil, false
}

// simpleWords splits a line that is one simple command, and fills in "$@".
func simpleWords(line string, args []string) ([]string, bool) {
	line = variable.ReplaceAllString(line, "$$$1")
	if shellSyntax.MatchString(line) || strings.Count(line, `"`)%2 != 0 || strings.Count(line, "'")%2 != 0 {
		return nil, false
	}
	var words []string
	for _, word := range shellWord.FindAllString(line, -1) {
		word = strings.NewReplacer(`"`, "", "'", "").Replace(word)
		if word == "$@" {
			words = append(words, args...)
		} else {
			words = append(words, word)
		}
	}
	if len(words) > 0 && words[0] == "export" {
		words = words[1:]
	}
	return skipAssignments(words)
}

var shellWord = regexp.MustCompile(`("[^"]*"|'[^']*'|[^\s"'])+`)

func isHarmless(words []string) bool {
	if len(words) > 1 && words[0] == "set" {
		operands, _, plain := shellArguments(words[1:])
		return plain && len(operands) == 0 && !slices.Contains(words, "--")
	}
	return len(words) == 0 || slices.Contains(harmless, words[0])
}
