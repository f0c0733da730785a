package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kubemoor/kubemoor/internal/cmd/cli"
)

func TestBadFlagsReachNoCluster(t *testing.T) {
	for args, want := range map[string]string{
		"run --cpu=1":                               "--image is required",
		"run --image=x":                             "give --cpu or --memory",
		"run --cpu=-1":                              "negative",
		"run --memory=200m":                         "write Mi",
		"run --cpu=1 --kind=Job":                    `"Job" is not`,
		"run --cpu=1 --kind=Pod --replicas=2":       "a bare pod",
		"run --request-cpu=2 --limit-cpu=1":         "above the limit",
		"run --cpu=1 --name=Web":                    `the name "Web"`,
		"scenario vertical --image=x --kubeconfig=": "name a scenario and --kubeconfig",
		"scenario sideways":                         `"sideways" is not`,
	} {
		var stderr strings.Builder
		words := strings.Fields(args)
		words = append([]string{words[0], "--kubeconfig=no-such-file"}, words[1:]...)
		assert.Equal(t, 2, command.Execute(t.Context(), cli.Env{Args: words, Stderr: &stderr}), args)
		assert.Contains(t, stderr.String(), want)
	}
}
