package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/consumer/agent"
	"github.com/kubemoor/kubemoor/internal/cmd/cli"
)

func TestStressUnits(t *testing.T) {
	load, err := stressLoad(2, 3, "50M", "10m")
	require.NoError(t, err)
	assert.Equal(t, agent.Load{Millicores: 2000, Bytes: 150 << 20, Duration: 10 * time.Minute}, load)
	load, err = stressLoad(0, 1, "1g", "0")
	require.NoError(t, err)
	assert.Equal(t, agent.Load{Bytes: 1 << 30, Duration: forEver}, load)
}

func TestStressRefusesBadFlags(t *testing.T) {
	for args, want := range map[string]string{
		"-t 5":                        "give --vm or --cpu",
		"-m 1 --vm-bytes 5Q":          `--vm-bytes: "5Q"`,
		"-m 1 --vm-bytes=-5":          `--vm-bytes: "-5"`,
		"-m 9 --vm-bytes 9999999999G": "too large",
		"-c 1 -t soon":                `--timeout: "soon"`,
		"--hdd 1":                     "unknown flag",
	} {
		var output strings.Builder
		assert.Equal(t, 2, stress.Execute(t.Context(), cli.Env{Args: strings.Fields(args), Stdout: &output, Stderr: &output}), args)
		assert.Contains(t, output.String(), want)
	}
}
