//! Signs and sends calls to EC2 and to the price list, and waits out throttling.

use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use backon::{ExponentialBuilder, Retryable};
use http::header::CONTENT_TYPE;
use reqsign_aws_v4::{Credential, DefaultCredentialProvider, RequestSigner};
use reqsign_command_execute_tokio::TokioCommandExecute;
use reqsign_core::{Context, OsEnv, Signer};
use reqsign_crypto_rustcrypto::RustCryptoProvider;
use reqsign_file_read_tokio::TokioFileRead;
use reqsign_http_send_reqwest::ReqwestHttpSend;
use reqwest::Url;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::xml;
use crate::loopback::is_loopback;

/// The price list of every region but China's is served from here.
const PRICING_REGION: &str = "us-east-1";
const CONNECT_TIME: Duration = Duration::from_secs(3);
const CALL_TIME: Duration = Duration::from_secs(60);
const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_max_times(5).with_jitter();

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Endpoints {
    /// The EC2 API [default: the region's]
    #[arg(long, value_name = "URL", env = "AWS_ENDPOINT_URL_EC2", hide_env_values = true, value_parser = parse_endpoint)]
    aws_ec2_endpoint: Option<Url>,
    /// The Price List API [default: that in us-east-1]
    #[arg(long, value_name = "URL", env = "AWS_ENDPOINT_URL_PRICING", hide_env_values = true, value_parser = parse_endpoint)]
    aws_pricing_endpoint: Option<Url>,
}

fn parse_endpoint(text: &str) -> Result<Url, &'static str> {
    let url =
        text.parse::<Url>().ok().filter(|url| url.scheme() == "https" || url.scheme() == "http" && is_loopback(url));
    url.ok_or("expected an https URL; plain http is allowed only on loopback, since calls carry a session token")
}

/// It becomes part of a host name.
pub(crate) fn parse_region(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|each| each.is_ascii_lowercase() || each.is_ascii_digit() || each == '-');
    let is_region = is_plain && text.contains('-') && text.ends_with(|each: char| each.is_ascii_digit());
    is_region.then(|| text.to_owned()).ok_or("expected a region, such as eu-west-1")
}

pub(crate) struct Aws {
    pub(super) region: String,
    ec2: Service,
    pricing: Service,
}

struct Service {
    url: Url,
    http: reqwest::Client,
    signer: Signer<Credential>,
}

struct Failure {
    cause: anyhow::Error,
    may_pass: bool,
}

impl Aws {
    /// Asks nothing of the network. Credentials are looked for at the first call, where the AWS CLI looks.
    pub(crate) fn connect(region: &str, endpoints: &Endpoints) -> Result<Self> {
        let client = || {
            let client = reqwest::Client::builder().connect_timeout(CONNECT_TIME).timeout(CALL_TIME);
            client
                .redirect(reqwest::redirect::Policy::none())
                .user_agent(concat!("bayplan/", env!("CARGO_PKG_VERSION")))
        };
        let context = Context::new()
            .with_crypto(RustCryptoProvider::new())
            .with_env(OsEnv)
            .with_file_read(TokioFileRead)
            .with_command_execute(TokioCommandExecute)
            .with_http_send(ReqwestHttpSend::new(client().build().context("cannot set up HTTPS")?));
        let service = |name: &str, host: &str, region: &str, given: &Option<Url>| {
            let url = given.clone().map_or_else(|| format!("https://{host}.{region}.amazonaws.com").parse(), Ok)?;
            let http = if is_loopback(&url) { client().no_proxy() } else { client() }.build()?;
            let signer =
                Signer::new(context.clone(), DefaultCredentialProvider::new(), RequestSigner::new(name, region));
            anyhow::Ok(Service { url, http, signer })
        };
        Ok(Self {
            region: region.to_owned(),
            ec2: service("ec2", "ec2", region, &endpoints.aws_ec2_endpoint)?,
            pricing: service("pricing", "api.pricing", PRICING_REGION, &endpoints.aws_pricing_endpoint)?,
        })
    }

    pub(super) async fn call_ec2(&self, action: &str, fields: &[(&str, &str)]) -> Result<Value> {
        let mut form = self.ec2.url.clone();
        form.query_pairs_mut()
            .clear()
            .extend_pairs([("Action", action), ("Version", "2016-11-15")])
            .extend_pairs(fields);
        let headers = [(CONTENT_TYPE.as_str(), "application/x-www-form-urlencoded")];
        let answer = self.ec2.call(&headers, form.query().unwrap_or_default()).await?;
        xml::to_json(&answer).context("the answer is not XML")
    }

    pub(super) async fn get_products(&self, request: &Value) -> Result<Value> {
        let headers = [
            (CONTENT_TYPE.as_str(), "application/x-amz-json-1.1"),
            ("x-amz-target", "AWSPriceListService.GetProducts"),
        ];
        serde_json::from_str(&self.pricing.call(&headers, &request.to_string()).await?)
            .context("the answer is not JSON")
    }
}

impl Service {
    async fn call(&self, headers: &[(&str, &str)], body: &str) -> Result<String> {
        let send = || self.send(headers, body);
        send.retry(RETRIES).when(|failure| failure.may_pass).await.map_err(|failure| failure.cause)
    }

    async fn send(&self, headers: &[(&str, &str)], body: &str) -> Result<String, Failure> {
        let request = self.signed(headers, body).await.map_err(|cause| Failure { cause, may_pass: false })?;
        let unanswered = |error: reqwest::Error| Failure { cause: error.into(), may_pass: true };
        let response = self.http.execute(request).await.map_err(unanswered)?;
        let (status, text) = (response.status(), response.text().await.map_err(unanswered)?);
        if status.is_success() {
            return Ok(text);
        }
        let error = xml::to_json(&text).ok().or_else(|| serde_json::from_str(&text).ok()).unwrap_or_default();
        let field = |pointers: &[&str]| pointers.iter().find_map(|at| error.pointer(at)?.as_str()).unwrap_or_default();
        let (code, message) =
            (field(&["/Errors/Error/Code", "/__type"]), field(&["/Errors/Error/Message", "/message", "/Message"]));
        let is_throttled = status == 429 || code.contains("Throttl") || code == "RequestLimitExceeded";
        Err(Failure {
            cause: anyhow!(format!("{status}: {code:.80} {message:.300}").trim_end_matches([':', ' ']).to_owned()),
            may_pass: is_throttled || status.is_server_error(),
        })
    }

    async fn signed(&self, headers: &[(&str, &str)], body: &str) -> Result<reqwest::Request> {
        let request =
            http::Request::post(self.url.as_str()).header("x-amz-content-sha256", hex::encode(Sha256::digest(body)));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let (mut parts, body) = request.body(body.to_owned())?.into_parts();
        self.signer.sign(&mut parts, None).await.context("no AWS credentials can be had")?;
        Ok(http::Request::from_parts(parts, body).try_into()?)
    }
}
