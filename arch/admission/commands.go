package admission

import (
	v1 "k8s.io/api/core/v1"

	"github.com/kubemoor/kubemoor/internal/files/jsonscan"
)

// startedContainer is what a verifier needs of a container.
type startedContainer struct {
	reviewedContainer
	Command    []string `json:"command"`
	Args       []string `json:"args"`
	WorkingDir string   `json:"workingDir"`
	Env        []struct {
		Name      string    `json:"name"`
		Value     string    `json:"value"`
		ValueFrom *struct{} `json:"valueFrom"`
	} `json:"env"`
	VolumeMounts []struct {
		MountPath string `json:"mountPath"`
	} `json:"volumeMounts"`
}

// addCommands reads a review's containers again, with what decides the programs that they start.
// Only a decider that verifies binaries pays for that.
func addCommands(body []byte, pod *v1.Pod) error {
	var in struct {
		Request struct {
			Object struct {
				Spec struct {
					InitContainers []startedContainer `json:"initContainers"`
					Containers     []startedContainer `json:"containers"`
				} `json:"spec"`
			} `json:"object"`
		} `json:"request"`
	}
	if err := jsonscan.Decode(body, maxReviewObjects, &in); err != nil {
		return err
	}
	spec := in.Request.Object.Spec
	if max(len(spec.InitContainers), len(spec.Containers)) > maxImageUses {
		return nil // each image is then judged by its own entrypoint
	}
	pod.Spec.InitContainers = startedContainers(spec.InitContainers)
	pod.Spec.Containers = startedContainers(spec.Containers)
	return nil
}

func startedContainers(reviewed []startedContainer) []v1.Container {
	var containers []v1.Container
	for _, c := range reviewed {
		container := v1.Container{Name: c.Name, Image: c.Image, ImagePullPolicy: c.ImagePullPolicy, Command: c.Command, Args: c.Args, WorkingDir: c.WorkingDir}
		for _, variable := range c.Env {
			if variable.Name != "PATH" {
				continue
			}
			container.Env = []v1.EnvVar{{Name: variable.Name, Value: variable.Value}}
			if variable.ValueFrom != nil {
				container.Env[0].ValueFrom = new(v1.EnvVarSource)
			}
		}
		for _, mount := range c.VolumeMounts {
			container.VolumeMounts = append(container.VolumeMounts, v1.VolumeMount{MountPath: mount.MountPath})
		}
		containers = append(containers, container)
	}
	return containers
}
