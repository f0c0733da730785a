package logins

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/internal/imageref"
	"github.com/kubemoor/kubemoor/internal/files/textfile"
)

const helperTTL = time.Minute

// DockerConfig is Docker's config.json, or the directory that holds it, as a
// source. The file is read at each use, so edits take effect. Its credHelpers and
// credsStore run docker-credential-NAME from PATH.
func DockerConfig(path string) (Source, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "config.json")
	}
	if _, err := readDockerConfig(path); err != nil {
		return nil, err
	}
	h := helpers{newMemo(programTimeout), newPrograms()}
	return func(ctx context.Context, image string) ([]arch.Credential, error) {
		config, err := readDockerConfig(path)
		if err != nil {
			return nil, err
		}
		stored, badEntry := newKeyring(config.Auths)
		helped, badHelper := h.ask(ctx, config, image)
		return append(helped.lookUp(image), stored.lookUp(image)...), cmp.Or(badHelper, badEntry)
	}, nil
}

func readDockerConfig(path string) (config dockerConfig, err error) {
	text, err := textfile.ReadFile(path, maxConfigBytes)
	if err != nil {
		return config, fmt.Errorf("the Docker config: %w", err)
	}
	if len(bytes.TrimSpace(text)) > 0 {
		if err := unmarshal(text, &config); err != nil {
			return config, fmt.Errorf("the Docker config %s: %w", path, err)
		}
	}
	return config, nil
}

type helpers struct {
	*memo
	programs
}

func (h helpers) ask(ctx context.Context, config dockerConfig, image string) (keyring, error) {
	ref, err := imageref.Parse(image)
	if err != nil {
		return nil, nil // the resolver reports it
	}
	helper := config.CredsStore
	for key, name := range config.CredHelpers {
		if parsePattern(key).key == ref.Host+"/" {
			helper = name
		}
	}
	if helper == "" {
		return nil, nil
	}
	return h.get(ctx, helper+" "+ref.Host, func(ctx context.Context, _ fetched) fetched {
		k, err := h.runHelper(ctx, helper, ref.Host)
		if err != nil {
			return fetched{err: fmt.Errorf("docker-credential-%s: %w", helper, err), expires: time.Now().Add(failureTTL)}
		}
		return fetched{keyring: k, expires: time.Now().Add(helperTTL)}
	})
}

func (h helpers) runHelper(ctx context.Context, helper, host string) (keyring, error) {
	if strings.ContainsAny(helper, `/\`) {
		return nil, errors.New("a helper's name cannot be a path")
	}
	server := host
	if host == imageref.DockerHub {
		server = "https://index.docker.io/v1/"
	}
	out, err := h.run(ctx, "docker-credential-"+helper, []string{"get"}, nil, []byte(server))
	if err != nil {
		if bytes.Contains(out, []byte("credentials not found")) { // the protocol's way to say so
			return nil, nil
		}
		return nil, err
	}
	var reply struct{ Username, Secret string }
	if err := unmarshal(out, &reply); err != nil {
		return nil, fmt.Errorf("its output: %w", err)
	}
	entry := authEntry{Username: reply.Username, Password: reply.Secret}
	if reply.Username == "<token>" {
		entry = authEntry{IdentityToken: reply.Secret}
	}
	return newKeyring(map[string]authEntry{host: entry})
}
