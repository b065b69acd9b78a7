use rmcp::{
    ServiceExt,
    service::ServerInitializeError,
    transport::{async_rw::AsyncRwTransport, io::stdio_pipes},
};

use crate::{End, Error, MAX_MESSAGE_BYTES, Result, Server, handler::Handler, platform};

impl Server {
    /// Serves one client, until it closes standard input or dies.
    pub fn serve_stdio(&self) -> Result<End> {
        let handler = Handler::new(self.clone(), Some(cairn_operation::ids::random_id(16)?));
        let serving = async {
            let (input, output) = stdio_pipes();
            let transport =
                AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_MESSAGE_BYTES);
            match handler.serve(transport).await {
                Ok(service) => service.waiting().await.map(drop).map_err(|it| Error::Io(it.into())),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => {
                    Err(Error::Handshake(cairn_repo::truncate(&error.to_string(), 200).into()))
                }
            }
        };
        self.run(async {
            tokio::select! {
                biased;
                () = platform::orphaned() => Ok(()),
                outcome = serving => outcome,
            }
        })
    }
}
