//! Builds the C# program, which runs .NET's own primitives on the driver's orders.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, ensure};

const SOURCES: [(&str, &str); 4] = [
    (
        "Entrant.csproj",
        include_str!("../../dotnet/Entrant.csproj"),
    ),
    ("Program.cs", include_str!("../../dotnet/Program.cs")),
    ("Meter.cs", include_str!("../../dotnet/Meter.cs")),
    ("Workloads.cs", include_str!("../../dotnet/Workloads.cs")),
];

pub(crate) struct Program {
    assembly: PathBuf,
}

impl Program {
    /// Builds it beside this executable, unless that is done already. `None` without `dotnet`.
    pub fn build() -> anyhow::Result<Option<Self>> {
        if dotnet()
            .arg("--list-runtimes")
            .output()
            .is_err_and(|error| error.kind() == ErrorKind::NotFound)
        {
            return Ok(None);
        }
        let folder = std::env::current_exe()?.with_file_name("dotnet-entrant");
        let assembly = folder.join("out/Entrant.dll");
        let unchanged = |(name, text): &(&str, &str)| {
            std::fs::read(folder.join(name)).is_ok_and(|old| old == text.as_bytes())
        };
        if assembly.exists() && SOURCES.iter().all(unchanged) {
            return Ok(Some(Self { assembly }));
        }
        eprintln!("Building the C# entrant");
        let _ = std::fs::remove_file(&assembly);
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        for (name, text) in SOURCES {
            std::fs::write(folder.join(name), text)?;
        }
        let build = dotnet()
            .args([
                "build",
                "--configuration",
                "Release",
                "--output",
                "out",
                "--disable-build-servers",
            ])
            .current_dir(&folder)
            .output()?;
        ensure!(
            build.status.success(),
            "dotnet build failed:\n{}{}",
            String::from_utf8_lossy(&build.stdout),
            String::from_utf8_lossy(&build.stderr)
        );
        Ok(Some(Self { assembly }))
    }

    pub fn command(&self) -> Command {
        let mut command = dotnet();
        command.arg(&self.assembly);
        command
    }
}

fn dotnet() -> Command {
    let mut command = Command::new("dotnet");
    // The first two keep it off the network. Without the third, a killed process leaves sockets in /tmp.
    command.envs([
        ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
        ("DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE", "1"),
        ("DOTNET_EnableDiagnostics", "0"),
        ("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1"),
    ]);
    command
}
