package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	natsVersion  = "2.15.3"
	kafkaVersion = "4.3.1"
)

const kafkaProject = `<project><modelVersion>4.0.0</modelVersion>
<groupId>tarn</groupId><artifactId>kafka</artifactId><version>0</version><dependencies>
<dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>` + kafkaVersion + `</version></dependency>
<dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-tools</artifactId><version>` + kafkaVersion + `</version></dependency>
<dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
</dependencies></project>
`

func execute(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

// installed returns a directory among the tools, which it has install fill the first time.
func installed(name string, install func(dir string) error) (string, error) {
	tools := os.Getenv("TARN_TOOLS")
	if tools == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		tools = filepath.Join(home, ".cache", "tarn-tools")
	}
	dir, err := filepath.Abs(filepath.Join(tools, name))
	if _, absent := os.Stat(dir); err != nil || absent == nil {
		return dir, err
	}
	log.Printf("installing %s", dir)
	if err := os.MkdirAll(dir+".new", 0o750); err != nil {
		return "", err
	}
	if err := install(dir + ".new"); err != nil {
		return "", err
	}
	return dir, os.Rename(dir+".new", dir)
}

func installNATS(ctx context.Context) (program string, _ error) {
	dir, err := installed("nats-"+natsVersion, func(dir string) error {
		cmd := exec.CommandContext(ctx, "go", "install", "github.com/nats-io/nats-server/v2@v"+natsVersion)
		cmd.Env = append(os.Environ(), "GOBIN="+dir, "CGO_ENABLED=0")
		return execute(cmd)
	})
	return filepath.Join(dir, "nats-server"), err
}

func installKafka(ctx context.Context) (classPath string, _ error) {
	dir, err := installed("kafka-with-tools-"+kafkaVersion, func(dir string) error {
		if _, err := exec.LookPath("mvn"); err != nil {
			return fmt.Errorf("installing Kafka takes Maven, and Java 17 or later: %w", err)
		}
		project := filepath.Join(dir, "pom.xml")
		if err := os.WriteFile(project, []byte(kafkaProject), 0o600); err != nil {
			return err
		}
		return execute(exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", project, "-DoutputDirectory=.",
			"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"))
	})
	return filepath.Join(dir, "*"), err
}

func buildTarn(ctx context.Context, program string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-C", repository, "-o", program, "./cmd/tarn")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return execute(cmd)
}
