import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** One name node and one data node. The argument is the port of WebHDFS. */
public class Hdfs {
  public static void main(String[] arguments) throws Exception {
    new MiniDFSCluster.Builder(new Configuration(), new File("dfs").getAbsoluteFile())
        .nameNodeHttpPort(Integer.parseInt(arguments[0]))
        .build()
        .waitActive();
    new File("ready").createNewFile();
    Thread.currentThread().join();
  }
}
