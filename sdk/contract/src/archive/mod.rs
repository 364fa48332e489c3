//! The bucket that holds backups, and the containers that read and write it.
//!
//! ```text
//! konsort/<namespace>/<instance>/data/<id>/…           what the server's own tool wrote
//! konsort/<namespace>/<instance>/complete/<time>_<id>  written last, with the count and size of those files
//! ```
//!
//! Only a backup with the second object is listed or restored. Every later release reads this layout.

use serde_json::{Value, json};

/// The S3 client.
pub const IMAGE: &str = "rclone/rclone:1.73.3";
/// Copies `$DUMP` to a new backup of `$SOURCE`, and removes those older than `$RETENTION` seconds.
pub const SAVE: &str = concat!(include_str!("common.sh"), include_str!("save.sh"));
/// Finds the newest backup of `$SOURCE` up to `$AT`, unless `$DATA_MOUNT` holds data.
pub const FETCH: &str = concat!(include_str!("common.sh"), include_str!("fetch.sh"));
/// Prints `<namespace>/<instance> <time> <files> <bytes>` for each backup of `$SOURCE`, or of all if that is empty.
pub const LIST: &str = concat!(include_str!("common.sh"), include_str!("list.sh"));

/// The variables that make a Secret with the keys of the `bucket` contract the rclone remote `name`.
///
/// The bucket's own name is in `<NAME>_BUCKET`. All are optional, so that a restored server starts without that Secret.
pub fn remote(name: &str, secret: &str) -> Vec<Value> {
    let name = name.to_ascii_uppercase();
    let from_secret = |variable: String, key: &str| {
        let source = json!({"name": secret, "key": key, "optional": true});
        json!({"name": variable, "valueFrom": {"secretKeyRef": source}})
    };

    let mut env = vec![from_secret(format!("{name}_BUCKET"), "bucket")];
    for (option, value) in [
        ("TYPE", "s3"),
        ("PROVIDER", "Other"),
        ("NO_CHECK_BUCKET", "true"),
    ] {
        env.push(json!({"name": format!("RCLONE_CONFIG_{name}_{option}"), "value": value}));
    }
    for (option, key) in [
        ("ENDPOINT", "endpoint"),
        ("REGION", "region"),
        ("FORCE_PATH_STYLE", "forcePathStyle"),
        ("ACCESS_KEY_ID", "accessKeyId"),
        ("SECRET_ACCESS_KEY", "secretAccessKey"),
    ] {
        env.push(from_secret(format!("RCLONE_CONFIG_{name}_{option}"), key));
    }
    env
}

/// A container's `command` for a shell script. Comments are left out, so that editing one restarts no pod.
pub fn shell(script: &str) -> Value {
    let is_code = |line: &&str| !line.is_empty() && !line.trim_start().starts_with('#');
    let code: Vec<_> = script.lines().filter(is_code).collect();
    json!(["sh", "-euc", code.join("\n")])
}
